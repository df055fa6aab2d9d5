#include "common/arch/decode.h"

#include <string.h>

/* The length of an x86-64 instruction of one opcode byte, by its ModRM byte. */
static int length_with_operand(uint8_t modrm)
{
    static const int displacements[] = {0, 1, 4, 0};
    int mode = modrm >> 6, base = modrm & 7;
    return 2 + (mode != 3 && base == 4) + (mode == 0 && base == 5 ? 4 : displacements[mode]);
}

bool arch_decode_ends_with_call(const uint8_t code[ARCH_DECODE_CALL_SIZE])
{
    enum {
        CALL_RELATIVE = 0xe8,
        GROUP_5 = 0xff,
        OPERATION_BITS = 0x38,
        CALL_INDIRECT = 0x10
    };
    for (int length = 2; length <= ARCH_DECODE_CALL_SIZE; length++) {
        const uint8_t *start = code + ARCH_DECODE_CALL_SIZE - length;
        if ((length == 5 && start[0] == CALL_RELATIVE) ||
            (start[0] == GROUP_5 && (start[1] & OPERATION_BITS) == CALL_INDIRECT &&
             length_with_operand(start[1]) == length))
            return true;
    }
    return false;
}

uint64_t arch_decode_target_if_true(const uint8_t code[ARCH_DECODE_BRANCH_SIZE], uint64_t address)
{
    enum {
        JUMP_IF_ZERO = 0x74,
        NEAR = 0x0f,
        NEAR_JUMP_IF_ZERO = 0x84
    };
    static const uint8_t test[] = {0x84, 0xc0}, compare_with_1[] = {0x3c, 0x01};
    if (memcmp(code, test, 2) != 0 && memcmp(code, compare_with_1, 2) != 0)
        return 0;
    bool near = code[2] == NEAR;
    unsigned jumps_unless_zero = code[2 + near] ^ (near ? NEAR_JUMP_IF_ZERO : JUMP_IF_ZERO);
    if (jumps_unless_zero > 1)
        return 0;
    int32_t distance = code[3] - (code[3] > INT8_MAX ? 256 : 0);
    if (near)
        memcpy(&distance, code + 4, sizeof distance);
    bool jumps_if_true = jumps_unless_zero == (code[0] == test[0]);
    return address + (near ? 8 : 4) + (jumps_if_true ? distance : 0);
}

uint64_t arch_decode_callee(const uint8_t code[ARCH_DECODE_JUMP_SIZE], uint64_t address, uint64_t left)
{
    enum {
        BND = 0xf2,
        CALL_RELATIVE = 0xe8,
        JUMP_RELATIVE = 0xe9,
        JUMP_SHORT = 0xeb,
        GROUP_5 = 0xff,
        CALL_BY_SLOT = 0x15,
        JUMP_BY_SLOT = 0x25
    };
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    if (code[0] == JUMP_SHORT && left == 2)
        return address + 2 + code[1] - (code[1] > INT8_MAX ? 256 : 0);
    size_t at = memcmp(code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
    at += code[at] == BND;
    if (code[at] == GROUP_5 && (code[at + 1] == CALL_BY_SLOT || code[at + 1] == JUMP_BY_SLOT))
        at += 2;
    else if (code[at] == CALL_RELATIVE || code[at] == JUMP_RELATIVE)
        at += 1;
    else
        return 0;
    int32_t distance;
    memcpy(&distance, code + at, sizeof distance);
    return address + at + sizeof distance + distance;
}
