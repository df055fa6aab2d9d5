/* The target constructs, on the host. Mapped data is the program's own, so only firstprivate data is copied.
 */
#include "runtime/abi/gomp/target.h"

#include "runtime/abi/device.h"
#include "runtime/abi/gomp/depend.h"
#include "runtime/abi/gomp/entry.h"
#include "runtime/abi/gomp/task.h"
#include "runtime/task/group.h"
#include "runtime/team/region.h"

enum {
    NOWAIT = 1,

    /* A map's kind has its alignment's logarithm in the high byte. */
    KIND_MASK = 0xff,
    ALIGNMENT_SHIFT = 8,
    MAP_FIRSTPRIVATE = 0x0c,
    MAP_ATTACH = 0x50,

    /* An argument is a device type, an identifier, and a value in the high bits or else in the next word. */
    ARGUMENT_VALUE_FOLLOWS = 1 << 7,
    ARGUMENT_NAME_MASK = 0xffff & ~ARGUMENT_VALUE_FOLLOWS,
    ARGUMENT_THREAD_LIMIT = 2 << 8,
    ARGUMENT_VALUE_SHIFT = 16,
};

/* In a construct, GCC moves omp_initial_device to make room for "no device clause". */
enum {
    CONSTRUCT_DEFAULT_DEVICE = -1,
    CONSTRUCT_HOST = -2
};

struct maps {
    size_t count;
    void **addresses;
    const size_t *sizes;
    const unsigned short *kinds;
};

/* A target task's data. The firstprivate copies follow it. */
struct region {
    team_function *body;
    unsigned thread_limit; /* 0 if the construct has none */
    void *addresses[];
};

static void check_device(int device)
{
    if (device != CONSTRUCT_HOST)
        abi_device_check(device == CONSTRUCT_DEFAULT_DEVICE ? ABI_DEFAULT_DEVICE : device);
}

static void check_region_device(int device)
{
    check_device(device);
    if (device != CONSTRUCT_HOST)
        abi_device_note_host_run();
}

/* A device starts from the initial ICVs, not from those of the task that meets the construct. */
static void run_on_host(team_function *body, void **addresses, unsigned thread_limit)
{
    struct settings_icvs icvs = settings_initial_icvs();
    if (thread_limit)
        icvs.thread_limit = thread_limit;
    struct team_thread *initial = team_initial_begin(team_self(), &icvs, 0, 1);
    body(addresses);
    team_initial_end(initial);
}

static void run_region(void *data)
{
    struct region *region = data;
    run_on_host(region->body, region->addresses, region->thread_limit);
}

static unsigned find_thread_limit(void *const *arguments)
{
    while (arguments && *arguments) {
        intptr_t word = (intptr_t)*arguments++;
        intptr_t value =
            word & ARGUMENT_VALUE_FOLLOWS ? (intptr_t)*arguments++ : word >> ARGUMENT_VALUE_SHIFT;
        if ((word & ARGUMENT_NAME_MASK) == ARGUMENT_THREAD_LIMIT && value > 0)
            return (unsigned)BASE_MIN(value, SETTINGS_NO_THREAD_LIMIT);
    }
    return 0;
}

/* An absent optional argument has no address, and stays so. */
static bool is_copied(const struct maps *maps, size_t i)
{
    return (maps->kinds[i] & KIND_MASK) == MAP_FIRSTPRIVATE && maps->addresses[i];
}

static size_t alignment_of(const struct maps *maps, size_t i)
{
    return (size_t)1 << (maps->kinds[i] >> ALIGNMENT_SHIFT);
}

/* A Fortran array comes as its descriptor, its elements and an attachment. That has the address of the
 * descriptor's entry, and as its size the offset of the pointer that must lead to the copied elements. */
static void attach_copy(const struct maps *maps, struct region *region, size_t i)
{
    if (i + 1 == maps->count || (maps->kinds[i + 1] & KIND_MASK) != MAP_ATTACH)
        return;
    size_t descriptor = ((uintptr_t)maps->addresses[i + 1] - (uintptr_t)maps->addresses) / sizeof(void *);
    if (descriptor < i)
        memcpy((char *)region->addresses[descriptor] + maps->sizes[i + 1], &region->addresses[i],
               sizeof(void *));
}

static struct task *create_region(struct task_worker *worker, const struct maps *maps)
{
    size_t start = sizeof(struct region) + maps->count * sizeof(void *);
    size_t end = start;
    size_t alignment = _Alignof(struct region);
    for (size_t i = 0; i < maps->count; i++) {
        if (is_copied(maps, i)) {
            alignment = BASE_MAX(alignment, alignment_of(maps, i));
            end = BASE_ROUND_UP(end, alignment_of(maps, i)) + maps->sizes[i];
        }
    }
    struct task *task = task_create(worker, run_region, end, alignment, 0);
    struct region *region = task->data;
    for (size_t i = 0; i < maps->count; i++) {
        region->addresses[i] = maps->addresses[i];
        if (is_copied(maps, i)) {
            start = BASE_ROUND_UP(start, alignment_of(maps, i));
            region->addresses[i] = memcpy((char *)region + start, maps->addresses[i], maps->sizes[i]);
            start += maps->sizes[i];
            attach_copy(maps, region, i);
        }
    }
    return task;
}

void gomp_target_start(struct task_worker *worker, struct task *task, void **depend, bool nowait)
{
    struct gomp_depend storage;
    gomp_task_start(worker, task, nowait, gomp_depend_read(&storage, depend));
    gomp_depend_release(&storage);
}

GOMP_ENTRY(void, GOMP_target_ext, int device, team_function *body, size_t count, void **addresses,
           size_t *sizes, unsigned short *kinds, unsigned flags, void **depend, void **arguments)
{
    check_region_device(device);
    struct task_worker *worker = team_self()->tasks;
    if ((flags & NOWAIT) && task_cancelled(worker))
        return;
    struct task *task = create_region(worker, &(struct maps){count, addresses, sizes, kinds});
    struct region *region = task->data;
    region->body = body;
    region->thread_limit = find_thread_limit(arguments);
    gomp_target_start(worker, task, depend, flags & NOWAIT);
}

static void move_nothing(void *data)
{
    (void)data;
}

/* A construct that only moves data has no work on the host, but it still orders tasks. */
static void move_data(int device, unsigned flags, void **depend)
{
    check_device(device);
    if (!depend)
        return;
    struct task_worker *worker = team_self()->tasks;
    gomp_target_start(worker, task_create(worker, move_nothing, 0, 1, 0), depend, flags & NOWAIT);
}

GOMP_ENTRY(void, GOMP_target_update_ext, int device, size_t count, void **addresses, size_t *sizes,
           unsigned short *kinds, unsigned flags, void **depend)
{
    (void)count, (void)addresses, (void)sizes, (void)kinds;
    move_data(device, flags, depend);
}

GOMP_ALIAS(GOMP_target_enter_exit_data, GOMP_target_update_ext);

/* The maps that follow the device do not matter. */
GOMP_ENTRY(void, GOMP_target_data_ext, int device)
{
    check_device(device);
}

GOMP_ENTRY(void, GOMP_target_end_data, void)
{
}

/* The forms of GCC 4.9 and 5, which have no firstprivate maps. */
GOMP_ALIAS(GOMP_target_data, GOMP_target_data_ext);
GOMP_ALIAS(GOMP_target_update, GOMP_target_data_ext);

GOMP_ENTRY(void, GOMP_target, int device, team_function *body, const void *table, size_t count,
           void **addresses)
{
    (void)table, (void)count;
    check_region_device(device);
    run_on_host(body, addresses, 0);
}

/* Turns the host's address of a function into the device's. */
GOMP_ENTRY(void *, GOMP_target_map_indirect_ptr, void *function)
{
    return function;
}

/* The host has no foreign runtime, so every object becomes omp_interop_none. The device is as the user gave
 * it. */
GOMP_ENTRY(void, GOMP_interop, int device, int init_count, uintptr_t **init, const int *types,
           const char **preferences, int use_count, uintptr_t *use, int destroy_count, uintptr_t **destroy,
           unsigned flags, void **depend)
{
    (void)types, (void)preferences, (void)use_count, (void)use;
    if (init_count > 0)
        abi_device_check(device);
    move_data(CONSTRUCT_HOST, flags, depend);
    for (int i = 0; i < init_count; i++)
        *init[i] = 0;
    for (int i = 0; i < destroy_count; i++)
        *destroy[i] = 0;
}
