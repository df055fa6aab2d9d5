#include "os/inlined_loop.h"

#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)

/* How many bytes may lie before the division, and between it and the comparison. */
#define DIVISION_REACH 96
#define COMPARISON_REACH 24
#define LEAST_PAGE 4096
#define RDX 2

/* The length of a move of %eax to a register, whose low three bits go to `target`; or 0. */
static size_t move_length(const uint8_t *code, unsigned *target)
{
    size_t prefix = (code[0] & 0xf0) == 0x40;
    uint8_t opcode = code[prefix];
    if (opcode == 0x89 && (code[prefix + 1] & 0xf8) == 0xc0)
        *target = code[prefix + 1] & 7;
    else if (opcode == 0x63 && (code[prefix + 1] & 0xc7) == 0xc0)
        *target = code[prefix + 1] >> 3 & 7;
    else
        return 0;
    return prefix + 2;
}

/* Of a call through the PLT or the GOT; or 0. */
static size_t call_length(const uint8_t *code)
{
    if (code[0] == 0xff)
        return code[1] == 0x15 ? 6 : 0;
    return code[0] == 0xe8 ? 5 : 0;
}

static bool divides_by(const uint8_t *code, unsigned divisor)
{
    return code[0] == 0xf7 && (code[1] & 0xf7) == (0xf0 | divisor);
}

static bool compares_remainder(const uint8_t *code)
{
    return code[0] == 0x39 && code[1] >= 0xc0 && ((code[1] & 7) == RDX || (code[1] >> 3 & 7) == RDX);
}

/* Returns where the second call returns to, or NULL if this is no such loop. */
static const uint8_t *match(const uint8_t *code)
{
    unsigned divisor = 0;
    size_t move = move_length(code, &divisor), call = move ? call_length(code + move) : 0;
    if (call == 0)
        return NULL;
    const uint8_t *after = code + move + call, *end = after + DIVISION_REACH;
    bool divided = false, may_have_ended = false;
    for (const uint8_t *at = after; at < end; at++) {
        /* After a return or a jump, the next page need not be mapped. */
        may_have_ended |= *at == 0xc3 || *at == 0xe9 || *at == 0xeb;
        if (may_have_ended && (uintptr_t)(at + 1) % LEAST_PAGE == 0)
            break;
        if (divided && compares_remainder(at))
            return after;
        if (!divided && divides_by(at, divisor)) {
            divided = true;
            end = at + COMPARISON_REACH;
        }
    }
    return NULL;
}

bool os_inlined_loop_asks_size(const void *caller)
{
    return match(caller);
}

bool os_inlined_loop_asks_number(const void *caller)
{
    /* A move has 2 or 3 bytes, and a call 5 or 6. */
    for (size_t back = 7; back <= 9; back++)
        if (match((const uint8_t *)caller - back) == caller)
            return true;
    return false;
}

#else

bool os_inlined_loop_asks_size(const void *caller)
{
    (void)caller;
    return false;
}

bool os_inlined_loop_asks_number(const void *caller)
{
    return os_inlined_loop_asks_size(caller);
}

#endif
