/* Tells a job's trace who has allocated which block. */
#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include "common/job/job.h"
#include "common/trace/event.h"
#include "runtime/heap/entries.h"

struct code {
    uintptr_t start, size;
};

/* Straight from libgcc: libc's backtrace reads a page that printing writes. All of a page, since every node
 * reads it. */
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

/* Widens a range of no size to the segment around it. */
static int find_segment(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct code *wanted = argument;
    for (unsigned i = 0; i < module->dlpi_phnum && wanted->size == 0; i++) {
        struct code segment = {module->dlpi_addr + module->dlpi_phdr[i].p_vaddr,
                               module->dlpi_phdr[i].p_memsz};
        if (module->dlpi_phdr[i].p_type == PT_LOAD && holds(segment, wanted->start))
            *wanted = segment;
    }
    return wanted->size != 0;
}

/* It stops at the runtime: above a region's frames lie variables that other nodes use. */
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

__attribute__((noinline)) static void put_block(const struct trace_recorder *recorder, void *block,
                                                size_t size, uintptr_t caller)
{
    union {
        struct trace_memory record;
        uint64_t room[sizeof(struct trace_memory) / sizeof(uint64_t) + TRACE_MAX_CALLERS];
    } whole = {.record = {TRACE_HEAD(TRACE_MEMORY, trace_memory), .address = (uintptr_t)block, .size = size,
                          .use = TRACE_HEAP}};
    struct trace_memory *record = &whole.record;
    /* The unwinder calls malloc with its lock held. */
    if (unwinder.backtrace && !holds(unwinder.own, caller))
        unwinder.backtrace(take_frame, &(struct walk){caller, record});
    if (record->caller_count == 0)
        record->callers[record->caller_count++] = caller;
    record->head.size += record->caller_count * sizeof *record->callers;
    recorder->put(&record->head);
}

void *openpop_private_trace_block(void *block, size_t size, const void *caller)
{
    const struct trace_recorder *recorder = job_recorder();
    if (recorder && block && recorder->wants_block((uintptr_t)block, size))
        put_block(recorder, block, size, (uintptr_t)caller);
    return block;
}

void *openpop_private_trace_release(void *block)
{
    const struct trace_recorder *recorder = job_recorder();
    if (recorder && block)
        recorder->release_block((uintptr_t)block);
    return block;
}

bool openpop_private_trace_open(void)
{
    if (!job_recorder() || !job_recorder()->wants_block)
        return false;
    void *library = dlopen("libgcc_s.so.1", RTLD_NOW);
    if (!library) {
        (void)dlerror();
        return true;
    }
    unwinder.get_address = dlsym(library, "_Unwind_GetIP");
    unwinder.backtrace = unwinder.get_address ? dlsym(library, "_Unwind_Backtrace") : NULL;
    unwinder.own.start = (uintptr_t)unwinder.backtrace;
    unwinder.runtime.start = (uintptr_t)take_frame;
    dl_iterate_phdr(find_segment, &unwinder.own);
    dl_iterate_phdr(find_segment, &unwinder.runtime);
    return true;
}
