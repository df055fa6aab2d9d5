/* A list is an array of words, in one of two forms:
 *   total, writers,                        then the addresses of the writers and of the readers
 *   0, total, writers, mutexes, readers,   then those addresses, and for the rest pointers to depend objects
 * A depend object is an address and a kind. A writer of the address NULL stands for omp_all_memory. */
#include "runtime/abi/gomp/depend.h"

#include "runtime/task/memory.h"

enum object_kind {
    OBJECT_IN = 1,
    OBJECT_OUT,
    OBJECT_INOUT,
    OBJECT_MUTEXINOUTSET,
    OBJECT_INOUTSET,
};

static struct task_dependence writer(const void *address)
{
    return (struct task_dependence){address, address ? TASK_OUT : TASK_ALL_MEMORY};
}

static struct task_dependence read_object(void *const *object)
{
    switch ((intptr_t)object[1]) {
    case OBJECT_IN:
        return (struct task_dependence){object[0], TASK_IN};
    case OBJECT_OUT:
    case OBJECT_INOUT:
        return writer(object[0]);
    case OBJECT_MUTEXINOUTSET:
        return (struct task_dependence){object[0], TASK_MUTEX};
    case OBJECT_INOUTSET:
        return (struct task_dependence){object[0], TASK_SET};
    default:
        base_fatal("the depend object at %p has kind %jd, so it was destroyed or never set; "
                   "a depobj construct sets in, out, inout, mutexinoutset or inoutset",
                   (const void *)object, (intmax_t)(intptr_t)object[1]);
    }
}

const struct task_dependences *gomp_depend_read(struct gomp_depend *storage, void **depend)
{
    storage->many = NULL;
    if (!depend)
        return NULL;
    bool is_long = depend[0] == NULL;
    size_t total = (uintptr_t)depend[is_long];
    if (total == 0)
        return NULL; /* an iterator with an empty range, in either form */
    size_t writers_end = (uintptr_t)depend[is_long + 1];
    size_t mutexes_end = writers_end + (is_long ? (uintptr_t)depend[3] : 0);
    size_t readers_end = is_long ? mutexes_end + (uintptr_t)depend[4] : total;
    void **words = depend + (is_long ? 5 : 2);

    struct task_dependence *items = storage->few;
    if (total > GOMP_FEW_DEPENDENCES)
        items = storage->many = task_memory(total * sizeof *items, _Alignof(struct task_dependence));
    for (size_t i = 0; i < total; i++) {
        if (i < writers_end)
            items[i] = writer(words[i]);
        else if (i < readers_end)
            items[i] = (struct task_dependence){words[i], i < mutexes_end ? TASK_MUTEX : TASK_IN};
        else
            items[i] = read_object(words[i]);
    }
    storage->list = (struct task_dependences){items, total};
    return &storage->list;
}
