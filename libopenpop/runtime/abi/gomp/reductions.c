#include "runtime/abi/gomp/reductions.h"

#include <string.h>

#include "runtime/abi/gomp/entry.h"
#include "runtime/task/group.h"
#include "runtime/task/memory.h"
#include "runtime/task/wait.h"
#include "runtime/team/barrier.h"
#include "runtime/team/region.h"
#include "runtime/team/slot.h"

struct item {
    char *original;
    size_t offset; /* of its copy in a chunk; they rise from item to item */
    uintptr_t unused;
};

struct __attribute__((may_alias)) descriptor {
    size_t count;
    size_t chunk_size;
    union {
        size_t alignment; /* as the compiler passes it */
        char *chunks;     /* as the runtime returns it */
    };
    uintptr_t unused[2];
    /* The compiler leaves these two words to the runtime. */
    struct block *block;
    char *chunks_end;
    struct item items[];
};

_Static_assert(offsetof(struct descriptor, items) == 7 * sizeof(uintptr_t), "as GCC lays it out");

/* The chunks follow, at the alignment that they need. */
struct block {
    _Atomic unsigned users;
    _Atomic unsigned absent; /* users that have not received it yet */
};

static const char format;

static size_t chunks_offset(const struct descriptor *descriptor)
{
    return BASE_MAX(descriptor->alignment, ARCH_CACHE_LINE);
}

static struct block *create_block(const struct descriptor *descriptor, unsigned team_size, unsigned users)
{
    size_t size = chunks_offset(descriptor) + team_size * descriptor->chunk_size;
    struct block *block = memset(task_memory(size, chunks_offset(descriptor)), 0, size);
    atomic_init(&block->users, users);
    atomic_init(&block->absent, users);
    return block;
}

static void use_block(struct descriptor *descriptor, struct block *block, unsigned team_size)
{
    descriptor->block = block;
    descriptor->chunks = (char *)block + chunks_offset(descriptor);
    descriptor->chunks_end = descriptor->chunks + team_size * descriptor->chunk_size;
}

static void release_block(void *subject)
{
    struct block *block = subject;
    if (atomic_fetch_sub(&block->users, 1) == 1)
        heap_free(block);
}

static void attach(struct task_group *group, struct descriptor *descriptor)
{
    group->reductions = descriptor;
    group->reductions_format = &format;
}

/* For a group whose member is one of the block's users. */
static void attach_as_user(struct task_group *group, struct descriptor *descriptor)
{
    attach(group, descriptor);
    group->abandon = release_block;
    group->abandoned = descriptor->block;
}

void gomp_reductions_register(struct team_thread *self, uintptr_t *words)
{
    struct descriptor *descriptor = (struct descriptor *)words;
    use_block(descriptor, create_block(descriptor, self->size, 1), self->size);
    attach_as_user(self->tasks->current->group, descriptor);
}

void gomp_reductions_skip(uintptr_t *words)
{
    ((struct descriptor *)words)->chunks = NULL;
}

GOMP_ENTRY(void, GOMP_taskgroup_reduction_register, uintptr_t *words)
{
    gomp_reductions_register(team_self(), words);
}

/* Also ends those of a taskloop and of a parallel region. */
GOMP_ENTRY(void, GOMP_taskgroup_reduction_unregister, uintptr_t *words)
{
    release_block(((struct descriptor *)words)->block);
}

/* `address` is that of an original or, in a task made by another that takes part, of some member's copy. */
static const struct item *find_item(const struct descriptor *descriptor, const char *address)
{
    bool is_copy = (uintptr_t)address >= (uintptr_t)descriptor->chunks &&
                   (uintptr_t)address < (uintptr_t)descriptor->chunks_end;
    size_t offset = is_copy ? (size_t)(address - descriptor->chunks) % descriptor->chunk_size : 0;
    for (const struct item *item = descriptor->items; item < descriptor->items + descriptor->count; item++)
        if (is_copy ? item->offset == offset : item->original == address)
            return item;
    return NULL;
}

/* Returns the address of the original. */
static void *remap(const struct team_thread *self, void **address)
{
    for (const struct task_group *group = self->tasks->current->group; group; group = group->outer) {
        const struct descriptor *descriptor = group->reductions;
        const struct item *item =
            group->reductions_format == &format ? find_item(descriptor, *address) : NULL;
        if (item) {
            *address = descriptor->chunks + self->number * descriptor->chunk_size + item->offset;
            return item->original;
        }
    }
    base_fatal("in_reduction names the variable at %p, but no enclosing construct has it in a task_reduction "
               "clause or in a reduction clause with the task modifier",
               *address);
}

GOMP_ENTRY(void, GOMP_task_reduction_remap, size_t count, size_t originals_wanted, void **addresses)
{
    const struct team_thread *self = team_self();
    for (size_t i = 0; i < count; i++) {
        void *original = remap(self, &addresses[i]);
        if (i < originals_wanted)
            addresses[count + i] = original;
    }
}

struct region {
    struct team_adapted adapted;
    void *data; /* begins with a pointer to the descriptor */
};

static void run_member(void *argument)
{
    const struct region *region = argument;
    struct task_worker *worker = team_self()->tasks;
    struct task_group *group = task_group_begin(worker, true);
    attach(group, *(struct descriptor **)region->data);
    region->adapted.body(region->data);
    task_drain(worker); /* at the region's end, so any task may run meanwhile */
    task_group_abandon(worker->current, group);
    task_group_end(worker);
}

GOMP_ENTRY(unsigned, GOMP_parallel_reductions, void (*body)(void *), void *data, unsigned size,
           unsigned flags)
{
    struct team *team = team_form(team_self(), body, size, gomp_bind(flags));
    unsigned team_size = team->size;
    struct descriptor *descriptor = *(struct descriptor **)data;
    use_block(descriptor, create_block(descriptor, team_size, 1), team_size);
    team_run(team, team_adapter, &(struct region){{run_member, body}, data});
    return team_size;
}

void gomp_reductions_share(struct team_thread *self, uintptr_t *words)
{
    struct descriptor *descriptor = (struct descriptor *)words;
    struct team_slot *slot = team_slot_take(self);
    /* In a cancelled region some threads never arrive, so the slot owns the block until the last one has. */
    if (team_slot_claim(slot)) {
        struct block *block = create_block(descriptor, self->size, self->size);
        team_slot_keep(slot, TEAM_SLOT_REDUCTION, block);
        team_slot_send(slot, block);
    }
    use_block(descriptor, team_slot_receive(slot), self->size);
    if (atomic_fetch_sub(&descriptor->block->absent, 1) == 1)
        team_slot_keep(slot, TEAM_SLOT_REDUCTION, NULL);
    attach_as_user(task_group_begin(self->tasks, true), descriptor);
}

GOMP_ENTRY(void, GOMP_scope_start, uintptr_t *words)
{
    gomp_reductions_share(team_self(), words);
}

GOMP_ENTRY(void, GOMP_workshare_task_reduction_unregister, bool cancelled)
{
    struct team_thread *self = team_self();
    struct descriptor *descriptor = self->tasks->current->group->reductions;
    task_group_end(self->tasks);
    release_block(descriptor->block);
    /* Thread 0 has combined the copies since the construct's own barrier. */
    if (!cancelled)
        team_barrier(self);
}
