/* A fuzzer turns any bytes into what another node, or a user, might send. It aborts unless that is taken in
 * safely or refused with a message. seeded.c gives it random bytes; libFuzzer can take that file's place. */
#ifndef OPENPOP_FUZZ_FUZZ_H
#define OPENPOP_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
/* After a seeded run, checks that its inputs got far enough to prove something. */
void fuzz_check_reach(void);

static inline void fuzz_require(bool holds, const char *what, int line)
{
    if (holds)
        return;
    (void)fprintf(stderr, "line %d: %s does not hold\n", line, what);
    abort();
}

#define REQUIRE(condition) fuzz_require(condition, #condition, __LINE__)

/* The input, which goes on with zeros. */
struct tape {
    const uint8_t *next, *end;
};

static inline bool tape_has_more(const struct tape *tape)
{
    return tape->next < tape->end;
}

static inline uint64_t tape_bytes(struct tape *tape, unsigned count)
{
    uint64_t value = 0;
    while (count-- > 0)
        value = value << 8 | (tape_has_more(tape) ? *tape->next++ : 0);
    return value;
}

static inline size_t tape_below(struct tape *tape, size_t limit)
{
    return tape_bytes(tape, limit <= 256 ? 1 : 3) % limit;
}

/* Mostly small, or next to a power of two. */
static inline uint64_t tape_number(struct tape *tape)
{
    size_t choice = tape_below(tape, 8);
    if (choice < 5)
        return tape_below(tape, 4);
    if (choice == 7)
        return tape_bytes(tape, 8);
    uint64_t power = choice == 5 ? UINT64_C(1) << tape_below(tape, 64) : 0;
    return power + tape_below(tape, 3) - 1;
}

/* Half the time, changes a few numbers of 1, 4 or 8 bytes. */
static inline void tape_damage(struct tape *tape, void *bytes, size_t size)
{
    static const size_t widths[] = {1, 4, 8};
    while (size >= sizeof(uint64_t) && tape_below(tape, 2)) {
        size_t width = widths[tape_below(tape, 3)], at = tape_below(tape, size / width) * width;
        uint64_t number = tape_number(tape);
        for (size_t i = 0; i < width; i++)
            ((uint8_t *)bytes)[at + i] = (uint8_t)(number >> 8 * i);
    }
}

#endif
