/* Macros that every folder uses. */
#ifndef OPENPOP_BASE_COMPILER_H
#define OPENPOP_BASE_COMPILER_H

#define BASE_EXPORT __attribute__((visibility("default")))
#define BASE_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define BASE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define BASE_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* These evaluate their arguments twice. */
#define BASE_MIN(a, b) ((a) < (b) ? (a) : (b))
#define BASE_MAX(a, b) ((a) > (b) ? (a) : (b))

/* `unit` is a power of two. */
#define BASE_ROUND_DOWN(value, unit) ((value) & ~((__typeof__(value))(unit)-1))
#define BASE_ROUND_UP(value, unit) BASE_ROUND_DOWN((value) + (unit)-1, unit)

#endif
