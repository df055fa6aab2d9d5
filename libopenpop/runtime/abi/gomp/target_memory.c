/* The device memory routines, on the host. They belong to this front because they take GCC's depend objects.
 */
#include "runtime/abi/device.h"
#include "runtime/abi/gomp/entry.h"
#include "runtime/abi/gomp/target.h"
#include "runtime/task/memory.h"
#include "runtime/team/initial.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* omp_depend_t. */
struct depend_object {
    void *words[2];
};

/* One dimension of a copy, in elements. */
struct dimension {
    size_t count;
    size_t to_offset, from_offset;
    size_t to_extent, from_extent;
};

/* A task's data. */
struct copy {
    char *to;
    const char *from;
    size_t element_size;
    int rank;
    struct dimension dimensions[];
};

struct fill {
    void *to;
    int value;
    size_t size;
};

/* The arguments of both forms of omp_target_memcpy_rect. */
struct rectangle {
    void *to;
    const void *from;
    size_t element_size;
    int rank;
    const size_t *counts, *to_offsets, *from_offsets, *to_extents, *from_extents;
};

GOMP_ENTRY(void *, omp_target_alloc, size_t size, int device)
{
    return abi_device_check(device) ? malloc(size) : NULL;
}

GOMP_ENTRY(void, omp_target_free, void *block, int device)
{
    if (abi_device_check(device))
        free(block);
}

GOMP_ENTRY(int, omp_target_is_present, const void *address, int device)
{
    return abi_device_check(device) && address;
}

GOMP_ENTRY(int, omp_target_is_accessible, const void *address, size_t size, int device)
{
    return abi_device_check(device) && address && size;
}

GOMP_ENTRY(void *, omp_get_mapped_ptr, void *address, int device)
{
    return abi_device_check(device) ? address : NULL;
}

/* An address of the host cannot stand for another one there. */
GOMP_ENTRY(int, omp_target_associate_ptr, const void *address, const void *device_address, size_t size,
           size_t offset, int device)
{
    (void)address, (void)device_address, (void)size, (void)offset;
    abi_device_check(device);
    return EINVAL;
}

GOMP_ENTRY(int, omp_target_disassociate_ptr, const void *address, int device)
{
    (void)address;
    abi_device_check(device);
    return EINVAL;
}

/* Builds the list that GCC would pass for depend(depobj: ...). */
static void start_after(struct task_worker *worker, struct task *task, int count,
                        struct depend_object *objects)
{
    enum {
        HEAD = 5
    };
    size_t total = (size_t)BASE_MAX(count, 0);
    void **depend = task_memory((HEAD + total) * sizeof *depend, _Alignof(void *));
    memset(depend, 0, HEAD * sizeof *depend);
    depend[1] = (void *)total;
    for (size_t i = 0; i < total; i++)
        depend[HEAD + i] = &objects[i];
    gomp_target_start(worker, task, depend, true);
    heap_free(depend);
}

static void run_fill(void *data)
{
    const struct fill *fill = data;
    if (fill->size)
        memset(fill->to, fill->value, fill->size);
}

/* These two cannot report a failure. Like a construct, they fall back to the host. */
GOMP_ENTRY(void *, omp_target_memset, void *to, int value, size_t size, int device)
{
    abi_device_check(device);
    run_fill(&(struct fill){to, value, size});
    return to;
}

GOMP_ENTRY(void *, omp_target_memset_async, void *to, int value, size_t size, int device, int count,
           struct depend_object *objects)
{
    abi_device_check(device);
    struct task_worker *worker = team_self()->tasks;
    struct task *task = task_create(worker, run_fill, sizeof(struct fill), _Alignof(struct fill), 0);
    *(struct fill *)task->data = (struct fill){to, value, size};
    start_after(worker, task, count, objects);
    return to;
}

/* `to_index` and `from_index` count the rows of the dimensions before `level`. */
static void copy_level(const struct copy *copy, int level, size_t to_index, size_t from_index)
{
    const struct dimension *dimension = &copy->dimensions[level];
    to_index = to_index * dimension->to_extent + dimension->to_offset;
    from_index = from_index * dimension->from_extent + dimension->from_offset;
    if (level + 1 < copy->rank) {
        for (size_t i = 0; i < dimension->count; i++)
            copy_level(copy, level + 1, to_index + i, from_index + i);
    } else if (dimension->count) {
        memmove(copy->to + to_index * copy->element_size, copy->from + from_index * copy->element_size,
                dimension->count * copy->element_size);
    }
}

static void run_copy(void *data)
{
    copy_level(data, 0, 0, 0);
}

static bool fits_in_memory(const struct rectangle *rectangle, const size_t *extents)
{
    size_t size = rectangle->element_size;
    for (int i = 0; i < rectangle->rank; i++)
        if (__builtin_mul_overflow(size, i ? extents[i] : rectangle->counts[0], &size))
            return false;
    return true;
}

static bool is_valid(const struct rectangle *rectangle, int to_device, int from_device)
{
    return abi_device_check(to_device) && abi_device_check(from_device) && rectangle->rank > 0 &&
           fits_in_memory(rectangle, rectangle->to_extents) &&
           fits_in_memory(rectangle, rectangle->from_extents);
}

static int start_copy(const struct rectangle *rectangle, int to_device, int from_device, bool nowait,
                      int count, struct depend_object *objects)
{
    if (!is_valid(rectangle, to_device, from_device))
        return EINVAL;
    struct task_worker *worker = team_self()->tasks;
    size_t size = sizeof(struct copy) + (size_t)rectangle->rank * sizeof(struct dimension);
    struct task *task = task_create(worker, run_copy, size, _Alignof(struct copy), 0);
    struct copy *copy = task->data;
    *copy = (struct copy){rectangle->to, rectangle->from, rectangle->element_size, rectangle->rank};
    for (int i = 0; i < copy->rank; i++)
        copy->dimensions[i] =
            (struct dimension){rectangle->counts[i], rectangle->to_offsets[i], rectangle->from_offsets[i],
                               rectangle->to_extents[i], rectangle->from_extents[i]};
    if (nowait)
        start_after(worker, task, count, objects);
    else
        gomp_target_start(worker, task, NULL, false);
    return 0;
}

GOMP_ENTRY(int, omp_target_memcpy, void *to, const void *from, size_t size, size_t to_offset,
           size_t from_offset, int to_device, int from_device)
{
    struct rectangle row = {to, from, 1, 1, &size, &to_offset, &from_offset, &size, &size};
    return start_copy(&row, to_device, from_device, false, 0, NULL);
}

GOMP_ENTRY(int, omp_target_memcpy_async, void *to, const void *from, size_t size, size_t to_offset,
           size_t from_offset, int to_device, int from_device, int count, struct depend_object *objects)
{
    struct rectangle row = {to, from, 1, 1, &size, &to_offset, &from_offset, &size, &size};
    return start_copy(&row, to_device, from_device, true, count, objects);
}

/* Without addresses, these two ask for the highest rank that they take. */
GOMP_ENTRY(int, omp_target_memcpy_rect, void *to, const void *from, size_t element_size, int rank,
           const size_t *counts, const size_t *to_offsets, const size_t *from_offsets,
           const size_t *to_extents, const size_t *from_extents, int to_device, int from_device)
{
    struct rectangle rectangle = {to,         from,         element_size, rank,        counts,
                                  to_offsets, from_offsets, to_extents,   from_extents};
    return to || from ? start_copy(&rectangle, to_device, from_device, false, 0, NULL) : INT_MAX;
}

GOMP_ENTRY(int, omp_target_memcpy_rect_async, void *to, const void *from, size_t element_size, int rank,
           const size_t *counts, const size_t *to_offsets, const size_t *from_offsets,
           const size_t *to_extents, const size_t *from_extents, int to_device, int from_device, int count,
           struct depend_object *objects)
{
    struct rectangle rectangle = {to,         from,         element_size, rank,        counts,
                                  to_offsets, from_offsets, to_extents,   from_extents};
    return to || from ? start_copy(&rectangle, to_device, from_device, true, count, objects) : INT_MAX;
}
