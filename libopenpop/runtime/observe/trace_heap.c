#include "runtime/observe/trace_heap.h"

#include <dlfcn.h>
#include <unwind.h>

#include "common/base/module.h"

struct code {
    uintptr_t start, size;
};

/* libgcc's unwinder is called directly, because libc's backtrace reads a page that printing writes. Every
 * node reads this struct, so it has a page of its own. */
static struct {
    _Alignas(4096) __typeof__(_Unwind_Backtrace) *backtrace;
    __typeof__(_Unwind_GetIP) *get_address;
    struct code own, runtime;
} unwinder;

struct walk {
    uintptr_t first; /* malloc's caller */
    struct trace_memory *record;
};

static bool holds(struct code code, uintptr_t address)
{
    return address - code.start < code.size;
}

static struct code segment_around(const void *address)
{
    struct dl_phdr_info module;
    const ElfW(Phdr) *segment = base_module_at(address, &module);
    return segment ? (struct code){module.dlpi_addr + segment->p_vaddr, segment->p_memsz} : (struct code){0};
}

/* The walk stops at the runtime, because above a region's frames lie variables that other nodes use. */
static _Unwind_Reason_Code take_frame(struct _Unwind_Context *frame, void *argument)
{
    struct walk *walk = argument;
    struct trace_memory *record = walk->record;
    uintptr_t address = unwinder.get_address(frame);
    if (record->caller_count == 0 && address != walk->first)
        return _URC_NO_REASON;
    if (!address || holds(unwinder.runtime, address))
        return _URC_END_OF_STACK;
    record->callers[record->caller_count++] = address;
    return record->caller_count < TRACE_MAX_CALLERS ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void observe_trace_block(const struct trace_recorder *recorder, const void *block, size_t size,
                         const void *caller)
{
    union {
        struct trace_memory record;
        uint64_t room[sizeof(struct trace_memory) / sizeof(uint64_t) + TRACE_MAX_CALLERS];
    } whole = {.record = {TRACE_HEAD(TRACE_MEMORY, trace_memory), .address = (uintptr_t)block, .size = size,
                          .use = TRACE_HEAP}};
    struct trace_memory *record = &whole.record;
    /* The unwinder calls malloc with its lock held. */
    if (unwinder.backtrace && !holds(unwinder.own, (uintptr_t)caller))
        unwinder.backtrace(take_frame, &(struct walk){(uintptr_t)caller, record});
    if (record->caller_count == 0)
        record->callers[record->caller_count++] = (uintptr_t)caller;
    record->head.size += record->caller_count * sizeof *record->callers;
    recorder->put(&record->head);
}

void observe_trace_heap_startup(void)
{
    void *library = dlopen("libgcc_s.so.1", RTLD_NOW);
    if (!library) {
        (void)dlerror();
        return;
    }
    unwinder.get_address = dlsym(library, "_Unwind_GetIP");
    unwinder.backtrace = unwinder.get_address ? dlsym(library, "_Unwind_Backtrace") : NULL;
    unwinder.own = segment_around((const void *)unwinder.backtrace);
    unwinder.runtime = segment_around((const void *)take_frame);
}
