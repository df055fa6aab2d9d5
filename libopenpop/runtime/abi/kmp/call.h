/* The body of a parallel region or of a teams construct, with its arguments. A body takes pointers to the
 * thread's two numbers, and then a word for each variable that it captures. Any thread. */
#ifndef OPENPOP_ABI_KMP_CALL_H
#define OPENPOP_ABI_KMP_CALL_H

#include <stdarg.h>

#include "common/arch/call.h"
#include "common/arch/cpu.h"
#include "runtime/abi/kmp/entry.h"
#include "runtime/settings/settings.h"
#include "runtime/team/region.h"

struct kmp_call {
    struct team_adapted adapted;
    const void *context; /* for `adapted.enter` */
    uint32_t count;
    uint32_t fp_control; /* of the thread that met the construct */
    void *words[];
};

/* On the caller's stack. Every member reads it, so it starts a cache line. */
#define KMP_ALLOCATE_CALL(count)                                                                             \
    __builtin_alloca_with_align(sizeof(struct kmp_call) +                                                    \
                                    BASE_MAX((size_t)(count), ARCH_CALL_MIN_WORDS) * sizeof(void *),         \
                                ARCH_CACHE_LINE * 8)

static inline void kmp_call_gather(struct kmp_call *call, struct team_adapted adapted, int32_t count,
                                   va_list words)
{
    *call = (struct kmp_call){adapted, NULL, (uint32_t)count, arch_fp_control()};
    for (int32_t i = 0; i < count; i++)
        call->words[i] = va_arg(words, void *);
}

static inline void kmp_call_take_fp_control(const struct kmp_call *call)
{
    if (BASE_UNLIKELY(arch_fp_control() != call->fp_control) && settings_get()->inherit_fp_control)
        arch_set_fp_control(call->fp_control);
}

static inline void kmp_call_run(const struct kmp_call *call)
{
    int32_t global_number = KMP_THREAD_NUMBER;
    int32_t number = (int32_t)team_current->number;
    kmp_call_take_fp_control(call);
    arch_call_with_arguments(call->adapted.body, &global_number, &number, call->words, call->count);
}

#endif
