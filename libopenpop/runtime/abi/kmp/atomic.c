/* The atomic construct as calls, which Intel's compilers make. A value that is aligned and at most a word
 * wide is swapped by the processor, as clang's and GCC's own code does it. The others take the lock of GCC's
 * code. */
#include <stdbool.h>
#include <string.h>

#include "runtime/abi/critical.h"
#include "runtime/abi/kmp/entry.h"

#define LARGEST_SIZE 32
#define WORD_ALIGNED(type) _Alignas(uint64_t) _Alignas(type) type

#define EXCHANGE(type)                                                                                       \
    __atomic_compare_exchange_n((type *)target, (type *)expected, *(const type *)wanted, false,              \
                                __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

typedef uint16_t __attribute__((may_alias)) bits16;
typedef uint32_t __attribute__((may_alias)) bits32;
typedef uint64_t __attribute__((may_alias)) bits64;

static inline bool is_lock_free(const void *target, size_t size)
{
    return size <= sizeof(uint64_t) && (uintptr_t)target % size == 0;
}

/* Stores `wanted` if the target has the bytes of `expected`. If not, copies the target to `expected`. */
static inline bool exchange(void *target, void *expected, const void *wanted, size_t size)
{
    if (is_lock_free(target, size))
        return size == 1   ? EXCHANGE(uint8_t)
               : size == 2 ? EXCHANGE(bits16)
               : size == 4 ? EXCHANGE(bits32)
                           : EXCHANGE(bits64);
    abi_atomic_begin();
    bool equal = memcmp(target, expected, size) == 0;
    memcpy(equal ? target : expected, equal ? wanted : target, size);
    abi_atomic_end();
    return equal;
}

static inline void load(const void *target, void *value, size_t size)
{
    if (!is_lock_free(target, size)) {
        abi_atomic_begin();
        memcpy(value, target, size);
        abi_atomic_end();
    } else if (size == 1) {
        *(uint8_t *)value = __atomic_load_n((const uint8_t *)target, __ATOMIC_SEQ_CST);
    } else if (size == 2) {
        *(bits16 *)value = __atomic_load_n((const bits16 *)target, __ATOMIC_SEQ_CST);
    } else if (size == 4) {
        *(bits32 *)value = __atomic_load_n((const bits32 *)target, __ATOMIC_SEQ_CST);
    } else {
        *(bits64 *)value = __atomic_load_n((const bits64 *)target, __ATOMIC_SEQ_CST);
    }
}

KMP_ENTRY(void, __kmpc_atomic_start, void)
{
    abi_atomic_begin();
}

KMP_ENTRY(void, __kmpc_atomic_end, void)
{
    abi_atomic_end();
}

typedef void operation(void *result, void *left, void *right);

static void update(void *target, void *right, operation *operate, size_t size)
{
    _Alignas(LARGEST_SIZE) char old[LARGEST_SIZE];
    _Alignas(LARGEST_SIZE) char fresh[LARGEST_SIZE];
    load(target, old, size);
    do
        operate(memcpy(fresh, old, size), old, right);
    while (!exchange(target, old, fresh, size));
}

typedef float _Complex complex4;
typedef double _Complex complex8;
typedef long double _Complex complex10;

/* clang-format off */
#define OF_SIZE(size)                                                                                        \
    KMP_ENTRY(void, __kmpc_atomic_##size, KMP_CALLER, void *target, void *right, operation *operate)         \
    {                                                                                                        \
        update(target, right, operate, size);                                                                \
    }

/* `expression` gives the new value from the old one, x, and the operand, y. */
#define CHANGE(name, type, operand_type, expression)                                                         \
    static type change_##name(type *target, operand_type y, bool returns_new)                                \
    {                                                                                                        \
        WORD_ALIGNED(type) x;                                                                                \
        WORD_ALIGNED(type) fresh;                                                                            \
        if (is_lock_free(target, sizeof x)) {                                                                \
            load(target, &x, sizeof x);                                                                      \
            do                                                                                               \
                fresh = (type)(expression);                                                                  \
            while (!exchange(target, &x, &fresh, sizeof x));                                                 \
        } else {                                                                                             \
            abi_atomic_begin();                                                                              \
            memcpy(&x, target, sizeof x);                                                                    \
            fresh = (type)(expression);                                                                      \
            memcpy(target, &fresh, sizeof x);                                                                \
            abi_atomic_end();                                                                                \
        }                                                                                                    \
        return returns_new ? fresh : x;                                                                      \
    }

#define UPDATE(name, type, operand_type, expression)                                                         \
    CHANGE(name, type, operand_type, expression)                                                             \
    KMP_ENTRY(void, __kmpc_atomic_##name, KMP_CALLER, type *target, operand_type y)                          \
    {                                                                                                        \
        change_##name(target, y, false);                                                                     \
    }

#define CAPTURE_RETURNED(entry, name, type)                                                                  \
    KMP_ENTRY(type, __kmpc_atomic_##entry, KMP_CALLER, type *target, type y, int returns_new)                \
    {                                                                                                        \
        return change_##name(target, y, returns_new);                                                        \
    }

#define CAPTURE_STORED(entry, name, type)                                                                    \
    KMP_ENTRY(void, __kmpc_atomic_##entry, KMP_CALLER, type *target, type y, type *value, int returns_new)   \
    {                                                                                                        \
        *value = change_##name(target, y, returns_new);                                                      \
    }

#define SWAP_RETURNED(kind, type)                                                                            \
    KMP_ENTRY(type, __kmpc_atomic_##kind##_swp, KMP_CALLER, type *target, type y)                            \
    {                                                                                                        \
        return change_##kind##_wr(target, y, false);                                                         \
    }

#define SWAP_STORED(kind, type)                                                                              \
    KMP_ENTRY(void, __kmpc_atomic_##kind##_swp, KMP_CALLER, type *target, type y, type *value)               \
    {                                                                                                        \
        *value = change_##kind##_wr(target, y, false);                                                       \
    }

#define OPERATION(kind, type, result, name, expression)                                                      \
    UPDATE(kind##_##name, type, type, expression)                                                            \
    CAPTURE_##result(kind##_##name##_cpt, kind##_##name, type)

#define BOTH_WAYS(kind, type, result, name, sign)                                                            \
    OPERATION(kind, type, result, name, x sign y)                                                            \
    UPDATE(kind##_##name##_rev, type, type, y sign x)                                                        \
    CAPTURE_##result(kind##_##name##_cpt_rev, kind##_##name##_rev, type)

#define NUMBER(kind, type, result)                                                                           \
    OPERATION(kind, type, result, add, x + y)                                                                \
    OPERATION(kind, type, result, mul, x * y)                                                                \
    BOTH_WAYS(kind, type, result, sub, -)                                                                    \
    BOTH_WAYS(kind, type, result, div, /)                                                                    \
    UPDATE(kind##_wr, type, type, y)                                                                         \
    SWAP_##result(kind, type)                                                                                \
    KMP_ENTRY(type, __kmpc_atomic_##kind##_rd, KMP_CALLER, const type *target)                               \
    {                                                                                                        \
        WORD_ALIGNED(type) x;                                                                                \
        load(target, &x, sizeof x);                                                                          \
        return x;                                                                                            \
    }

#define REAL(kind, type)                                                                                     \
    NUMBER(kind, type, RETURNED)                                                                             \
    OPERATION(kind, type, RETURNED, min, y < x ? y : x)                                                      \
    OPERATION(kind, type, RETURNED, max, y > x ? y : x)

#define COMPARE(size, type)                                                                                  \
    KMP_ENTRY(bool, __kmpc_atomic_bool_##size##_cas, KMP_CALLER, type *target, type expected, type wanted)   \
    {                                                                                                        \
        return exchange(target, &expected, &wanted, size);                                                   \
    }                                                                                                        \
    KMP_ENTRY(type, __kmpc_atomic_val_##size##_cas, KMP_CALLER, type *target, type expected, type wanted)    \
    {                                                                                                        \
        exchange(target, &expected, &wanted, size);                                                          \
        return expected;                                                                                     \
    }                                                                                                        \
    KMP_ENTRY(bool, __kmpc_atomic_bool_##size##_cas_cpt, KMP_CALLER, type *target, type expected,            \
              type wanted, type *found)                                                                      \
    {                                                                                                        \
        if (exchange(target, &expected, &wanted, size))                                                      \
            return true;                                                                                     \
        *found = expected;                                                                                   \
        return false;                                                                                        \
    }                                                                                                        \
    KMP_ENTRY(type, __kmpc_atomic_val_##size##_cas_cpt, KMP_CALLER, type *target, type expected,             \
              type wanted, type *after)                                                                      \
    {                                                                                                        \
        *after = exchange(target, &expected, &wanted, size) ? wanted : expected;                             \
        return expected;                                                                                     \
    }

#define INTEGER(size, type)                                                                                  \
    REAL(fixed##size, type)                                                                                  \
    OPERATION(fixed##size, type, RETURNED, andb, x & y)                                                      \
    OPERATION(fixed##size, type, RETURNED, orb, x | y)                                                       \
    OPERATION(fixed##size, type, RETURNED, xor, x ^ y)                                                       \
    OPERATION(fixed##size, type, RETURNED, andl, x && y)                                                     \
    OPERATION(fixed##size, type, RETURNED, orl, x || y)                                                      \
    OPERATION(fixed##size, type, RETURNED, eqv, x ^ ~y)                                                      \
    OPERATION(fixed##size, type, RETURNED, neqv, x ^ y)                                                      \
    BOTH_WAYS(fixed##size, type, RETURNED, shl, <<)                                                          \
    BOTH_WAYS(fixed##size, type, RETURNED, shr, >>)                                                          \
    BOTH_WAYS(fixed##size##u, u##type, RETURNED, shr, >>)                                                    \
    BOTH_WAYS(fixed##size##u, u##type, RETURNED, div, /)                                                     \
    UPDATE(fixed##size##_mul_float8, type, double, (double)x * y)                                            \
    UPDATE(fixed##size##_div_float8, type, double, (double)x / y)                                            \
    COMPARE(size, type)

#define WITH_WIDER(kind, type, operand_kind, operand_type)                                                   \
    UPDATE(kind##_add_##operand_kind, type, operand_type, x + y)                                             \
    UPDATE(kind##_sub_##operand_kind, type, operand_type, x - y)                                             \
    UPDATE(kind##_mul_##operand_kind, type, operand_type, x * y)                                             \
    UPDATE(kind##_div_##operand_kind, type, operand_type, x / y)

OF_SIZE(1) OF_SIZE(2) OF_SIZE(4) OF_SIZE(8) OF_SIZE(10) OF_SIZE(16) OF_SIZE(20) OF_SIZE(32)
INTEGER(1, int8_t) INTEGER(2, int16_t) INTEGER(4, int32_t) INTEGER(8, int64_t)
REAL(float4, float) REAL(float8, double) REAL(float10, long double)
NUMBER(cmplx4, complex4, STORED) NUMBER(cmplx8, complex8, RETURNED) NUMBER(cmplx10, complex10, RETURNED)
WITH_WIDER(float4, float, float8, double) WITH_WIDER(cmplx4, complex4, cmplx8, complex8)
    /* clang-format on */
