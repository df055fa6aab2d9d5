/* Every __kmpc_atomic_* entry point gives what the expression gives, and updates from many threads add up. */
#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

#include "support/check.h"

#define ROUNDS 2000

typedef float complex complex4;
typedef double complex complex8;
typedef long double complex complex10;

void __kmpc_atomic_start(void);
void __kmpc_atomic_end(void);
void __kmpc_atomic_fixed4_add(void *, int, int32_t *, int32_t);
void __kmpc_atomic_float10_add(void *, int, long double *, long double);
int __kmpc_global_thread_num(void *);

static int thread;

/* clang-format off */
#define UPDATE(name, type, operand_type, left, right, expression)                                            \
    {                                                                                                        \
        void __kmpc_atomic_##name(void *, int, type *, operand_type);                                        \
        const type x = (type)(left);                                                                         \
        const operand_type y = (operand_type)(right);                                                        \
        type target = x;                                                                                     \
        __kmpc_atomic_##name(NULL, thread, &target, y);                                                      \
        CHECK(target == (type)(expression));                                                                 \
    }

#define RETURNED(name, type, ...)                                                                            \
    type __kmpc_atomic_##name(void *, int, type *, type, int);                                               \
    found = __kmpc_atomic_##name(NULL, thread, __VA_ARGS__, after)

#define STORED(name, type, ...)                                                                              \
    void __kmpc_atomic_##name(void *, int, type *, type, type *, int);                                       \
    __kmpc_atomic_##name(NULL, thread, __VA_ARGS__, &found, after)

#define CAPTURE(name, type, result, left, right, expression)                                                 \
    for (int after = 0; after < 2; after++) {                                                                \
        const type x = (type)(left), y = (type)(right), wanted = (type)(expression);                         \
        type target = x, found;                                                                              \
        result(name, type, &target, y);                                                                      \
        CHECK(target == wanted && found == (after ? wanted : x));                                            \
    }

#define OPERATION(kind, type, result, name, left, right, expression)                                         \
    UPDATE(kind##_##name, type, type, left, right, expression)                                               \
    CAPTURE(kind##_##name##_cpt, type, result, left, right, expression)

#define BOTH_WAYS(kind, type, result, name, left, right, sign)                                               \
    OPERATION(kind, type, result, name, left, right, x sign y)                                               \
    UPDATE(kind##_##name##_rev, type, type, right, left, y sign x)                                           \
    CAPTURE(kind##_##name##_cpt_rev, type, result, right, left, y sign x)

#define SWAP_RETURNED(kind, type)                                                                            \
    type __kmpc_atomic_##kind##_swp(void *, int, type *, type);                                              \
    found = __kmpc_atomic_##kind##_swp(NULL, thread, &target, 4)

#define SWAP_STORED(kind, type)                                                                              \
    void __kmpc_atomic_##kind##_swp(void *, int, type *, type, type *);                                      \
    __kmpc_atomic_##kind##_swp(NULL, thread, &target, 4, &found)

#define NUMBER(kind, type, result, left)                                                                     \
    OPERATION(kind, type, result, add, left, 4, x + y)                                                       \
    OPERATION(kind, type, result, mul, left, 4, x * y)                                                       \
    BOTH_WAYS(kind, type, result, sub, left, 4, -)                                                           \
    BOTH_WAYS(kind, type, result, div, left, 4, /)                                                           \
    {                                                                                                        \
        void __kmpc_atomic_##kind##_wr(void *, int, type *, type);                                           \
        type __kmpc_atomic_##kind##_rd(void *, int, type *);                                                 \
        type target = 0, found;                                                                              \
        __kmpc_atomic_##kind##_wr(NULL, thread, &target, left);                                              \
        SWAP_##result(kind, type);                                                                           \
        CHECK(found == (left) && __kmpc_atomic_##kind##_rd(NULL, thread, &target) == 4);                     \
    }

#define REAL(kind, type)                                                                                     \
    NUMBER(kind, type, RETURNED, -27)                                                                        \
    OPERATION(kind, type, RETURNED, min, 5, -3, y)                                                           \
    OPERATION(kind, type, RETURNED, max, -3, 5, y)

#define COMPARE(size, type)                                                                                  \
    {                                                                                                        \
        bool __kmpc_atomic_bool_##size##_cas(void *, int, type *, type, type);                               \
        type __kmpc_atomic_val_##size##_cas(void *, int, type *, type, type);                                \
        bool __kmpc_atomic_bool_##size##_cas_cpt(void *, int, type *, type, type, type *);                   \
        type __kmpc_atomic_val_##size##_cas_cpt(void *, int, type *, type, type, type *);                    \
        type x = 1, found = 0;                                                                               \
        CHECK(!__kmpc_atomic_bool_##size##_cas(NULL, thread, &x, 2, 3) && x == 1);                           \
        CHECK(__kmpc_atomic_val_##size##_cas(NULL, thread, &x, 1, 2) == 1 && x == 2);                        \
        CHECK(!__kmpc_atomic_bool_##size##_cas_cpt(NULL, thread, &x, 1, 3, &found) && found == 2);           \
        CHECK(__kmpc_atomic_val_##size##_cas_cpt(NULL, thread, &x, 2, 3, &found) == 2 && found == 3);        \
    }

#define INTEGER(size, type)                                                                                  \
    static void integers_of_##size(void)                                                                     \
    {                                                                                                        \
        REAL(fixed##size, type)                                                                              \
        OPERATION(fixed##size, type, RETURNED, andb, 12, 10, x & y)                                          \
        OPERATION(fixed##size, type, RETURNED, orb, 12, 10, x | y)                                           \
        OPERATION(fixed##size, type, RETURNED, xor, 12, 10, x ^ y)                                           \
        OPERATION(fixed##size, type, RETURNED, andl, 12, 3, x && y)                                          \
        OPERATION(fixed##size, type, RETURNED, orl, 0, 3, x || y)                                            \
        OPERATION(fixed##size, type, RETURNED, eqv, 12, 10, x ^ ~y)                                          \
        OPERATION(fixed##size, type, RETURNED, neqv, 12, 10, x ^ y)                                          \
        BOTH_WAYS(fixed##size, type, RETURNED, shl, 5, 2, <<)                                                \
        BOTH_WAYS(fixed##size, type, RETURNED, shr, -27, 2, >>)                                              \
        BOTH_WAYS(fixed##size##u, u##type, RETURNED, shr, -27, 2, >>)                                        \
        BOTH_WAYS(fixed##size##u, u##type, RETURNED, div, -27, 4, /)                                         \
        UPDATE(fixed##size##_mul_float8, type, double, 10, 2.5, 25)                                          \
        UPDATE(fixed##size##_div_float8, type, double, 10, 2.5, 4)                                           \
        COMPARE(size, type)                                                                                  \
    }

#define WITH_WIDER(kind, type, operand_kind, operand_type)                                                   \
    UPDATE(kind##_add_##operand_kind, type, operand_type, 3, 0.5, x + y)                                     \
    UPDATE(kind##_sub_##operand_kind, type, operand_type, 3, 0.5, x - y)                                     \
    UPDATE(kind##_mul_##operand_kind, type, operand_type, 3, 0.5, x * y)                                     \
    UPDATE(kind##_div_##operand_kind, type, operand_type, 3, 0.5, x / y)

#define OF_SIZE(size)                                                                                        \
    {                                                                                                        \
        void __kmpc_atomic_##size(void *, int, void *, void *, void (*)(void *, void *, void *));            \
        _Alignas(32) char target[32] = {5}, operand[32] = {2};                                               \
        __kmpc_atomic_##size(NULL, thread, target, operand, subtract_first_bytes);                           \
        CHECK_EQUAL(target[0], 3);                                                                           \
    }

static void subtract_first_bytes(void *result, void *left, void *right)
{
    *(char *)result = (char)(*(char *)left - *(char *)right);
}

INTEGER(1, int8_t) INTEGER(2, int16_t) INTEGER(4, int32_t) INTEGER(8, int64_t)

static void other_types(void)
{
    REAL(float4, float) REAL(float8, double) REAL(float10, long double)
    NUMBER(cmplx4, complex4, STORED, 3 + 2 * I) NUMBER(cmplx8, complex8, RETURNED, 3 + 2 * I)
    NUMBER(cmplx10, complex10, RETURNED, 3 + 2 * I)
    WITH_WIDER(float4, float, float8, double) WITH_WIDER(cmplx4, complex4, cmplx8, complex8)
    OF_SIZE(1) OF_SIZE(2) OF_SIZE(4) OF_SIZE(8) OF_SIZE(10) OF_SIZE(16) OF_SIZE(20) OF_SIZE(32)
}
/* clang-format on */

/* GCC's code takes a lock for a long double, and none for an int. */
static void updates_exclude_the_compilers_own(void)
{
    int32_t narrow = 0;
    long double wide = 0;
    long plain = 0;
#pragma omp parallel num_threads(3)
    for (int round = 0, own = __kmpc_global_thread_num(NULL); round < ROUNDS; round++) {
        __kmpc_atomic_fixed4_add(NULL, own, &narrow, 1);
        __kmpc_atomic_float10_add(NULL, own, &wide, 1);
#pragma omp atomic
        narrow++;
#pragma omp atomic
        wide++;
        __kmpc_atomic_start();
        plain++;
        __kmpc_atomic_end();
    }
    CHECK_EQUAL(narrow, 6 * ROUNDS);
    CHECK_EQUAL(wide, 6 * ROUNDS);
    CHECK_EQUAL(plain, 3 * ROUNDS);
}

int main(void)
{
    thread = __kmpc_global_thread_num(NULL);
    integers_of_1();
    integers_of_2();
    integers_of_4();
    integers_of_8();
    other_types();
    updates_exclude_the_compilers_own();
    return 0;
}
