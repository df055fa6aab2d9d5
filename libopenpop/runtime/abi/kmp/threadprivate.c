/* Threadprivate variables under -fnoopenmp-use-tls, where every use asks for the thread's copy. The first
 * initial thread to ask keeps the variables themselves, because copyin reads from there. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "runtime/abi/kmp/entry.h"
#include "runtime/task/memory.h"
#include "runtime/team/initial.h"

/* Never freed. It is complete before the compiled code's cache points to it. */
struct variable {
    struct variable *next;
    size_t index;
    void *original;
    /* Only an array's constructor and destructor use `length`. */
    void *(*construct)(void *copy, size_t length);
    void (*destroy)(void *copy, size_t length);
    size_t length;
    void *initial_bytes; /* as they were before the first use */
};

struct copy {
    void *address;
    void (*destroy)(void *copy, size_t length);
    size_t length;
};

/* One thread's copies, indexed like the variables. */
struct copies {
    size_t count;
    struct copy *items;
};

static struct sync_lock variables_lock;
static struct variable *variables;
static _Atomic(struct copies *) owner_of_originals;
static pthread_key_t exit_key;
static _Thread_local struct copies *own;

static void destroy_copies(void *argument)
{
    struct copies *copies = argument;
    /* That record is never freed, so that no later thread gets its address. */
    if (copies == atomic_load(&owner_of_originals))
        return;
    for (size_t i = copies->count; i-- > 0;)
        if (copies->items[i].destroy)
            copies->items[i].destroy(copies->items[i].address, copies->items[i].length);
    for (size_t i = 0; i < copies->count; i++)
        heap_free(copies->items[i].address);
    free(copies->items);
    free(copies);
    own = NULL;
}

/* Under the lock. */
static struct variable *find_or_add(void *original)
{
    for (struct variable *variable = variables; variable; variable = variable->next)
        if (variable->original == original)
            return variable;
    if (!variables && pthread_key_create(&exit_key, destroy_copies) != 0)
        base_fatal("cannot keep threadprivate variables: the process has used up its pthread keys");
    struct variable *variable = base_alloc(1, sizeof *variable);
    *variable = (struct variable){
        .next = variables, .index = variables ? variables->index + 1 : 0, .original = original};
    return variables = variable;
}

KMP_ENTRY(void, __kmpc_threadprivate_register_vec, KMP_LOCATION, void *original, void *construct,
          void *copy_constructor KMP_UNUSED, void *destroy, size_t length)
{
    sync_lock_acquire(&variables_lock);
    struct variable *variable = find_or_add(original);
    variable->construct = construct;
    variable->destroy = destroy;
    variable->length = length;
    sync_lock_release(&variables_lock);
}

KMP_ENTRY(void, __kmpc_threadprivate_register, KMP_LOCATION, void *original, void *construct,
          void *copy_constructor, void *destroy)
{
    __kmpc_threadprivate_register_vec(location, original, construct, copy_constructor, destroy, 0);
}

static struct variable *fill_cache(_Atomic(struct variable *) *cache, void *original, size_t size)
{
    sync_lock_acquire(&variables_lock);
    struct variable *variable = find_or_add(original);
    if (!variable->initial_bytes)
        variable->initial_bytes = memcpy(base_alloc(1, size), original, size);
    sync_lock_release(&variables_lock);
    atomic_store_explicit(cache, variable, memory_order_release);
    return variable;
}

static void make_room(size_t index)
{
    if (!own) {
        own = base_alloc(1, sizeof *own);
        pthread_setspecific(exit_key, own);
        if (!team_self()->os_thread->is_worker)
            atomic_compare_exchange_strong(&owner_of_originals, &(struct copies *){NULL}, own);
    }
    if (index < own->count)
        return;
    own->items = base_resize(own->items, index + 1, sizeof *own->items);
    memset(own->items + own->count, 0, (index + 1 - own->count) * sizeof *own->items);
    own->count = index + 1;
}

static void *make_copy(const struct variable *variable, size_t size)
{
    make_room(variable->index);
    if (own == atomic_load(&owner_of_originals))
        return own->items[variable->index].address = variable->original;
    /* A type's alignment divides both its size and the original's address. */
    size_t alignment = (size_t)1 << __builtin_ctzll(size | (uintptr_t)variable->original);
    void *copy = task_memory(size, BASE_MAX(alignment, ARCH_CACHE_LINE));
    memcpy(copy, variable->initial_bytes, size);
    own->items[variable->index] = (struct copy){copy, variable->destroy, variable->length};
    if (variable->construct)
        variable->construct(copy, variable->length);
    return copy;
}

/* `cache` is a zeroed word that the compiler gives each variable. */
KMP_ENTRY(void *, __kmpc_threadprivate_cached, KMP_CALLER, void *original, size_t size,
          _Atomic(struct variable *) *cache)
{
    const struct variable *variable = atomic_load_explicit(cache, memory_order_acquire); /* fill_cache */
    if (BASE_UNLIKELY(!variable))
        variable = fill_cache(cache, original, size);
    const struct copies *copies = own;
    if (BASE_LIKELY(copies && variable->index < copies->count && copies->items[variable->index].address))
        return copies->items[variable->index].address;
    return make_copy(variable, size);
}

KMP_ENTRY(void *, __kmpc_threadprivate, KMP_CALLER, void *original, size_t size)
{
    _Atomic(struct variable *) cache = NULL;
    return __kmpc_threadprivate_cached(location, thread, original, size, &cache);
}
