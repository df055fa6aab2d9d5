#include "common/arch/loop.h"

enum {
    LONGEST_INSTRUCTION = 15,
    LONGEST_LOOP = 48,
    BRANCH_LENGTH = 2,
    ESCAPE = 0x0f,
    OPERAND_SIZE = 0x66,
    /* In the ModRM byte of arithmetic with a constant. */
    OR = 1,
    COMPARE = 7,
};

static bool is_conditional(uint8_t opcode)
{
    return (opcode & 0xf0) == 0x70;
}

/* The ModRM byte, with the index byte and the displacement that it calls for. */
static unsigned operand_length(const uint8_t *operand)
{
    unsigned mode = operand[0] >> 6, place = operand[0] & 7;
    if (mode == 3)
        return 1;
    bool indexed = place == 4;
    unsigned base = indexed ? operand[1] & 7 : place;
    return 1 + indexed + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

/* Arithmetic with a constant of `size` bytes, if it changes nothing: cmp, or the `or $0` of a flush. */
static unsigned idle_arithmetic_length(const uint8_t *body, unsigned size)
{
    unsigned operation = body[1] >> 3 & 7, length = 1 + operand_length(body + 1) + size;
    return operation == COMPARE || (operation == OR && size == 1 && body[length - 1] == 0) ? length : 0;
}

/* Of what follows the prefixes; 0 if it is not known. */
static unsigned body_length(const uint8_t *body, bool narrow)
{
    switch (body[0]) {
    case 0x90: /* nop, pause */
    case 0x98: /* cltq */
        return 1;
    case 0x3c: /* cmp and test, of the first register with a constant */
    case 0xa8:
        return 2;
    case 0x3d:
    case 0xa9:
        return narrow ? 0 : 5;
    case 0x38 ... 0x3b: /* cmp */
    case 0x63:          /* movslq */
    case 0x84 ... 0x85: /* test */
    case 0x88 ... 0x8b: /* mov */
    case 0x8d:          /* lea */
        return 1 + operand_length(body + 1);
    case 0x80:
    case 0x83:
        return idle_arithmetic_length(body, 1);
    case 0x81:
        return narrow ? 0 : idle_arithmetic_length(body, 4);
    case ESCAPE: /* a long nop, a fence, movz and movs */
        return body[1] == 0x1f || body[1] == 0xae || (body[1] & 0xf6) == 0xb6 ? 2 + operand_length(body + 2)
                                                                              : 0;
    default:
        return 0;
    }
}

/* 0 if it is not known. Reads less than LONGEST_INSTRUCTION bytes. */
static unsigned instruction_length(const uint8_t *code)
{
    if (is_conditional(code[0]))
        return BRANCH_LENGTH;
    /* At most one of: operand size, lock, the prefix of pause, and thread-local. Then perhaps REX. */
    unsigned prefixes = code[0] == OPERAND_SIZE || code[0] == 0xf0 || code[0] == 0xf3 || code[0] == 0x64;
    prefixes += (code[prefixes] & 0xf0) == 0x40;
    unsigned body = body_length(code + prefixes, code[0] == OPERAND_SIZE);
    return body ? prefixes + body : 0;
}

static const uint8_t *target_of(const uint8_t *branch)
{
    return branch + BRANCH_LENGTH + (int8_t)branch[1];
}

/* The first branch that leads back to `code` or before it, if all up to there is known. */
static const uint8_t *next_branch_back(const uint8_t *code, const uint8_t *end)
{
    size_t size = (size_t)(end - code);
    for (size_t at = 0, length = 1; length > 0 && at < LONGEST_LOOP && at + LONGEST_INSTRUCTION <= size;
         at += length) {
        if (is_conditional(code[at]) && target_of(code + at) <= code)
            return code + at;
        length = instruction_length(code + at);
    }
    return NULL;
}

const uint8_t *arch_loop_find_branch(const uint8_t *code, const uint8_t *start, const uint8_t *end)
{
    const uint8_t *branch = next_branch_back(code, end);
    if (!branch || target_of(branch) < start)
        return NULL;
    return next_branch_back(target_of(branch), end) == branch ? branch : NULL;
}

const uint8_t *arch_loop_follow_branch(const uint8_t *branch, uint8_t opcode, uint64_t flags)
{
    bool carry = flags & 1, parity = flags & 4, zero = flags & 0x40, sign = flags & 0x80,
         overflow = flags & 0x800;
    bool less = sign != overflow;
    const bool conditions[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    /* An odd opcode asks for the opposite. */
    bool taken = conditions[opcode >> 1 & 7] != (opcode & 1);
    return taken ? target_of(branch) : branch + BRANCH_LENGTH;
}
