/* Macros that define clang's entry points. Only compiled code calls those, so no header declares them. */
#ifndef OPENPOP_ABI_KMP_ENTRY_H
#define OPENPOP_ABI_KMP_ENTRY_H

#include <stdint.h>

#include "common/base/compiler.h"
#include "runtime/team/initial.h"

/* A construct's source location: LLVM's ident_t. */
struct kmp_location {
    int32_t reserved;
    int32_t flags;
    int32_t unused[2];
    const char *source; /* ";file;function;line;column;;" */
};

#define KMP_UNUSED __attribute__((unused))

/* Every thread has this global number. Compiled code only passes it back, and we use team_self() instead. */
#define KMP_THREAD_NUMBER 0

/* How most parameter lists begin. */
#define KMP_LOCATION const struct kmp_location *location KMP_UNUSED
#define KMP_THREAD int32_t thread KMP_UNUSED
#define KMP_CALLER KMP_LOCATION, KMP_THREAD

/* Begins a definition. */
#define KMP_ENTRY(type, name, ...)                                                                           \
    BASE_EXPORT type name(__VA_ARGS__);                                                                      \
    type name(__VA_ARGS__)

/* Another name for a function that this file defines. */
#define KMP_ALIAS(name, original) BASE_EXPORT __typeof__(original) name __attribute__((alias(#original)))

#endif
