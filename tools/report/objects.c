#include "tools/report/objects.h"

#include <search.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "tools/report/table.h"
#include "tools/report/words.h"

#define MOST_OBJECTS 32768
/* The most blocks that are followed at one time. Half of them are reserved for large blocks. */
#define MOST_BLOCKS 262144
#define LARGE_BLOCK 65536
#define USES (TRACE_STACK + 1)

struct block {
    uint64_t start, end;
    struct object *object;
};

static void *trees[USES]; /* of blocks that do not overlap */
static size_t block_count;
static bool lost_blocks;
static struct table objects = TABLE_OF_LINKS(MOST_OBJECTS);
static struct object other = {.kind = OBJECT_OTHER, .name = "other memory"};
static struct object runtime = {.kind = OBJECT_OTHER, .name = "the runtime's own data"};

/* A new one has no name yet. */
static struct object *intern(enum object_kind kind, uint64_t first, uint64_t second)
{
    struct object *object =
        report_table_intern(&objects, first ^ (uint64_t)kind << 60, second, sizeof *object);
    if (!object)
        return &other;
    object->kind = kind;
    return object;
}

/* Blocks that overlap are equal. */
static int by_position(const void *left, const void *right)
{
    const struct block *a = left, *b = right;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

static struct block *find_block(unsigned use, uint64_t start, uint64_t end)
{
    struct block **found = tfind(&(struct block){start, end, NULL}, &trees[use], by_position);
    return found ? *found : NULL;
}

static void add_block(unsigned use, struct block block)
{
    if (block.start >= block.end)
        return;
    if (block_count >= (block.end - block.start >= LARGE_BLOCK ? MOST_BLOCKS : MOST_BLOCKS / 2)) {
        lost_blocks = true;
        return;
    }
    struct block *copy = base_alloc(1, sizeof *copy);
    *copy = block;
    if (tsearch(copy, &trees[use], by_position))
        block_count++;
    else
        free(copy);
}

/* Only a mapping can lose a part and keep the rest. */
static void clear(unsigned use, uint64_t start, uint64_t end)
{
    for (struct block *found; start < end && (found = find_block(use, start, end));) {
        struct block old = *found;
        tdelete(found, &trees[use], by_position);
        free(found);
        block_count--;
        if (use == TRACE_MAPPING) {
            add_block(use, (struct block){old.start, start, old.object});
            add_block(use, (struct block){end, old.end, old.object});
        }
    }
}

static struct object *stack_of(unsigned thread)
{
    struct object *object = intern(OBJECT_STACK, thread, 0);
    if (!object->name)
        object->name = report_words_keep("the stack of thread %u", thread);
    return object;
}

static void name_in_full(struct object *object, bool with_caller)
{
    with_caller &= object->caller != NULL;
    object->name =
        report_words_keep("%s from %s%s%s", object->kind == OBJECT_HEAP ? "heap" : "mmap", object->site->text,
                          with_caller ? " via " : "", with_caller ? object->caller->text : "");
}

/* A caller is named if the site was inlined into it, or once the site has several. */
static void name_by_site(struct object *object, bool is_inlined)
{
    static struct table firsts = TABLE_OF_LINKS(MOST_OBJECTS);
    struct table_link *first = report_table_add(&firsts, (uint64_t[]){(uintptr_t)object->site, object->kind});
    name_in_full(object, is_inlined || first->target);
    if (first->target)
        name_in_full(first->target, true);
    else
        first->target = object;
}

/* A block is known by the program's innermost two calls, since the innermost is often a wrapper of malloc. */
static struct object *allocated_by(const struct trace_memory *record)
{
    const struct place *site = NULL, *caller = NULL, *inlined_caller = NULL;
    for (unsigned i = 0; i < record->caller_count && !caller; i++) {
        const struct place *place = report_places_of_call(record->callers[i]);
        /* A mapping that the runtime makes is part of its heap, and not of the line that called malloc. */
        bool in_runtime = place->module && place->module->is_runtime;
        if ((site && place->is_library) || (in_runtime && record->use == TRACE_MAPPING))
            break;
        if (site) {
            caller = place;
        } else if (!place->is_library) {
            site = place;
            caller = inlined_caller = report_places_of_inlined_caller(record->callers[i]);
        }
    }
    if (!site)
        return &other;
    enum object_kind kind = record->use == TRACE_HEAP ? OBJECT_HEAP : OBJECT_MAPPING;
    struct object *object = intern(kind, (uintptr_t)site, (uintptr_t)caller);
    if (!object->name) {
        object->site = site;
        object->caller = caller;
        name_by_site(object, inlined_caller != NULL);
    }
    return object;
}

void report_objects_allocate(const struct trace_memory *record)
{
    if (record->use >= USES)
        return;
    struct object *object = record->use == TRACE_STACK ? stack_of(record->thread) : allocated_by(record);
    uint64_t end = record->address + record->size;
    clear(record->use, record->address, end);
    if (object == &other)
        return;
    if (object->kind != OBJECT_STACK)
        object->size = BASE_MAX(object->size, record->size);
    add_block(record->use, (struct block){record->address, end, object});
}

void report_objects_release(const struct trace_release *record)
{
    if (record->use < USES)
        clear(record->use, record->address, record->address + BASE_MAX(record->size, 1));
}

static struct object_hit in_module(struct module *module, uint64_t address)
{
    const struct report_binary_symbol *symbol =
        report_binary_symbol(report_modules_binary(module), address - module->bias);
    if (symbol && symbol->is_code)
        symbol = NULL;
    uint64_t start = symbol ? symbol->address + module->bias : 0;
    /* The GOT lies just before the initialised globals, so it can suffer false sharing with one of them. */
    bool in_got =
        !symbol &&
        strncmp(report_binary_section(report_modules_binary(module), address - module->bias), ".got", 4) == 0;
    struct object *object =
        intern(symbol ? OBJECT_GLOBAL : OBJECT_OTHER, module->start, symbol ? start : in_got);
    if (!object->name && symbol) {
        object->name = report_binary_short_name(symbol->name);
        object->size = symbol->size;
    } else if (!object->name) {
        object->name = report_words_keep("%s of %s", in_got ? "the GOT" : "unnamed data", module->name);
    }
    return (struct object_hit){object, start};
}

struct object_hit report_objects_find(uint64_t address)
{
    const struct block *block = find_block(TRACE_HEAP, address, address + 1);
    if (!block)
        block = find_block(TRACE_STACK, address, address + 1);
    struct module *module = block ? NULL : report_modules_find(address);
    if (module)
        return module->is_runtime ? (struct object_hit){&runtime, 0} : in_module(module, address);
    if (!block)
        block = find_block(TRACE_MAPPING, address, address + 1);
    if (!block)
        return (struct object_hit){&other, 0};
    return (struct object_hit){block->object, block->object->kind == OBJECT_STACK ? 0 : block->start};
}

const char *report_objects_kind_name(enum object_kind kind)
{
    static const char *const names[] = {[OBJECT_GLOBAL] = "global",
                                        [OBJECT_HEAP] = "heap",
                                        [OBJECT_MAPPING] = "mapping",
                                        [OBJECT_STACK] = "stack",
                                        [OBJECT_OTHER] = "other"};
    return names[kind];
}

struct object **report_objects_ranked(size_t *count)
{
    struct object **ranked = NULL;
    const struct table_link *links = objects.items;
    *count = 0;
    struct object *const fixed[] = {&other, &runtime};
    for (size_t i = 0; i < objects.count + BASE_COUNT(fixed); i++) {
        struct object *object = i < objects.count ? links[i].target : fixed[i - objects.count];
        if (object->tally.faults > 0)
            *TABLE_APPEND(ranked, *count) = object;
    }
    TABLE_SORT(ranked, *count, report_tally_by_cost);
    return ranked;
}

bool report_objects_overflowed(void)
{
    return lost_blocks || objects.overflowed;
}
