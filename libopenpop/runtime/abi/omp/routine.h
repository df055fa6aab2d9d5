/* Defines an omp_* routine together with its Fortran forms. Those end in an underscore and take arguments by
 * reference; the _8_ forms take 64-bit integers and logicals. omp.h is left out, because its contents depend
 * on the compiler that builds us. */
#ifndef OPENPOP_ABI_OMP_ROUTINE_H
#define OPENPOP_ABI_OMP_ROUTINE_H

#include <limits.h>
#include <stdint.h>

#include "common/base/compiler.h"

static inline int abi_narrow(int64_t value)
{
    if (value < INT_MIN)
        return INT_MIN;
    return (int)BASE_MIN(value, INT_MAX);
}

/* Begins an exported function that no header declares. */
#define ABI_ROUTINE(type, name, ...)                                                                         \
    BASE_EXPORT type name(__VA_ARGS__);                                                                      \
    type name(__VA_ARGS__)

/* For a routine whose Fortran form takes the same arguments. */
#define ABI_FORTRAN_ALIAS(name) BASE_EXPORT extern __typeof__(name) name##_ __attribute__((alias(#name)))

/* Begins `type name(void)`. */
#define ABI_GETTER(type, name)                                                                               \
    BASE_EXPORT type name(void);                                                                             \
    ABI_FORTRAN_ALIAS(name);                                                                                 \
    type name(void)

/* Begins `void name(int parameter)`. */
#define ABI_SETTER(name, parameter)                                                                          \
    static void name##_body(int);                                                                            \
    ABI_ROUTINE(void, name, int value)                                                                       \
    {                                                                                                        \
        name##_body(value);                                                                                  \
    }                                                                                                        \
    ABI_ROUTINE(void, name##_, const int32_t *value)                                                         \
    {                                                                                                        \
        name##_body(*value);                                                                                 \
    }                                                                                                        \
    ABI_ROUTINE(void, name##_8_, const int64_t *value)                                                       \
    {                                                                                                        \
        name##_body(abi_narrow(*value));                                                                     \
    }                                                                                                        \
    static void name##_body(int(parameter))

/* Begins `int name(int parameter)`. */
#define ABI_QUERY(name, parameter)                                                                           \
    static int name##_body(int);                                                                             \
    ABI_ROUTINE(int, name, int value)                                                                        \
    {                                                                                                        \
        return name##_body(value);                                                                           \
    }                                                                                                        \
    ABI_ROUTINE(int, name##_, const int32_t *value)                                                          \
    {                                                                                                        \
        return name##_body(*value);                                                                          \
    }                                                                                                        \
    ABI_ROUTINE(int, name##_8_, const int64_t *value)                                                        \
    {                                                                                                        \
        return name##_body(abi_narrow(*value));                                                              \
    }                                                                                                        \
    static int name##_body(int(parameter))

#endif
