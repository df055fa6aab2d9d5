#include "common/arch/features.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <stdio.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum cpuid_register {
    EAX,
    EBX,
    ECX,
    EDX
};

/* Those that compilers emit or libraries choose code by, named as in /proc/cpuinfo. Their order is part of
 * the protocol. */
static const struct {
    const char *name;
    unsigned leaf, subleaf;
    enum cpuid_register place;
    unsigned bit;
} instructions[] = {
    {"pni", 1, 0, ECX, 0},
    {"pclmulqdq", 1, 0, ECX, 1},
    {"ssse3", 1, 0, ECX, 9},
    {"fma", 1, 0, ECX, 12},
    {"cx16", 1, 0, ECX, 13},
    {"sse4_1", 1, 0, ECX, 19},
    {"sse4_2", 1, 0, ECX, 20},
    {"movbe", 1, 0, ECX, 22},
    {"popcnt", 1, 0, ECX, 23},
    {"aes", 1, 0, ECX, 25},
    {"xsave", 1, 0, ECX, 26},
    {"avx", 1, 0, ECX, 28},
    {"f16c", 1, 0, ECX, 29},
    {"rdrand", 1, 0, ECX, 30},
    {"bmi1", 7, 0, EBX, 3},
    {"avx2", 7, 0, EBX, 5},
    {"bmi2", 7, 0, EBX, 8},
    {"rtm", 7, 0, EBX, 11},
    {"avx512f", 7, 0, EBX, 16},
    {"avx512dq", 7, 0, EBX, 17},
    {"rdseed", 7, 0, EBX, 18},
    {"adx", 7, 0, EBX, 19},
    {"avx512ifma", 7, 0, EBX, 21},
    {"avx512pf", 7, 0, EBX, 26},
    {"avx512er", 7, 0, EBX, 27},
    {"avx512cd", 7, 0, EBX, 28},
    {"sha_ni", 7, 0, EBX, 29},
    {"avx512bw", 7, 0, EBX, 30},
    {"avx512vl", 7, 0, EBX, 31},
    {"avx512vbmi", 7, 0, ECX, 1},
    {"avx512_vbmi2", 7, 0, ECX, 6},
    {"gfni", 7, 0, ECX, 8},
    {"vaes", 7, 0, ECX, 9},
    {"vpclmulqdq", 7, 0, ECX, 10},
    {"avx512_vnni", 7, 0, ECX, 11},
    {"avx512_bitalg", 7, 0, ECX, 12},
    {"avx512_vpopcntdq", 7, 0, ECX, 14},
    {"avx512_vp2intersect", 7, 0, EDX, 8},
    {"amx_bf16", 7, 0, EDX, 22},
    {"avx512_fp16", 7, 0, EDX, 23},
    {"amx_tile", 7, 0, EDX, 24},
    {"amx_int8", 7, 0, EDX, 25},
    {"avx_vnni", 7, 1, EAX, 4},
    {"avx512_bf16", 7, 1, EAX, 5},
    {"xsavec", 0xd, 1, EAX, 1},
    {"lahf_lm", 0x80000001, 0, ECX, 0},
    {"abm", 0x80000001, 0, ECX, 5},
    {"sse4a", 0x80000001, 0, ECX, 6},
    {"xop", 0x80000001, 0, ECX, 11},
    {"fma4", 0x80000001, 0, ECX, 16},
    {"rdtscp", 0x80000001, 0, EDX, 27},
};

_Static_assert(COUNT(instructions) <= 64, "one bit each");

/* By their bits in XCR0. */
static const struct {
    const char *name;
    uint64_t mask;
} registers[] = {{"AVX", 0x4},   {"MPX", 0x18},    {"AVX-512", 0xe0},
                 {"PKU", 0x200}, {"AMX", 0x60000}, {"APX", 0x80000}};

struct arch_features arch_features_here(void)
{
    struct arch_features features = {0};
    unsigned words[4] = {0};
    for (size_t i = 0; i < COUNT(instructions); i++) {
        if (__get_cpuid_count(instructions[i].leaf, instructions[i].subleaf, &words[EAX], &words[EBX],
                              &words[ECX], &words[EDX]))
            features.instructions |= (uint64_t)(words[instructions[i].place] >> instructions[i].bit & 1) << i;
    }
    if (__get_cpuid(1, &words[EAX], &words[EBX], &words[ECX], &words[EDX]) && (words[ECX] & bit_OSXSAVE)) {
        __asm__("xgetbv" : "=a"(words[EAX]), "=d"(words[EDX]) : "c"(0));
        features.registers = (uint64_t)words[EDX] << 32 | words[EAX];
    }
    return features;
}

const char *arch_features_difference(struct arch_features own, struct arch_features origin)
{
    static char phrase[COUNT(instructions) * sizeof " avx512_vp2intersect"];
    char *list = stpcpy(phrase, "its CPUs lack what the program may choose on the origin's:"), *end = list;
    for (size_t i = 0; i < COUNT(instructions); i++) {
        if ((origin.instructions & ~own.instructions) >> i & 1)
            end = stpcpy(stpcpy(end, " "), instructions[i].name);
    }
    if (end > list)
        return phrase;
    for (size_t i = 0; i < COUNT(registers); i++) {
        if ((own.registers ^ origin.registers) & registers[i].mask) {
            (void)snprintf(phrase, sizeof phrase,
                           "it keeps %s%s registers, unlike the origin, so threads cannot move between them",
                           own.registers & registers[i].mask ? "" : "no ", registers[i].name);
            return phrase;
        }
    }
    return NULL;
}

#endif
