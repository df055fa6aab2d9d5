/* Macros that define GCC's entry points. Only compiled code calls those, so no header declares them. */
#ifndef OPENPOP_ABI_GOMP_ENTRY_H
#define OPENPOP_ABI_GOMP_ENTRY_H

#include "common/base/compiler.h"
#include "runtime/settings/icv.h"

/* Begins a definition. */
#define GOMP_ENTRY(type, name, ...)                                                                          \
    BASE_EXPORT type name(__VA_ARGS__);                                                                      \
    type name(__VA_ARGS__)

/* Another name for a function that this file defines. */
#define GOMP_ALIAS(name, original) BASE_EXPORT __typeof__(original) name __attribute__((alias(#original)))

/* The proc_bind clause in a region's flags. */
static inline enum settings_bind gomp_bind(unsigned flags)
{
    return (enum settings_bind)(flags & 7);
}

#endif
