/* Recognises a few patterns in the machine code of a traced program, for the report. Only x86-64 runs jobs,
 * so that is what these read, on any host. Pure. */
#ifndef OPENPOP_ARCH_DECODE_H
#define OPENPOP_ARCH_DECODE_H

#include <stdbool.h>
#include <stdint.h>

#define ARCH_DECODE_CALL_SIZE 7
#define ARCH_DECODE_BRANCH_SIZE 8
#define ARCH_DECODE_JUMP_SIZE 11

/* Whether the last instruction in these bytes is a call. */
bool arch_decode_ends_with_call(const uint8_t code[ARCH_DECODE_CALL_SIZE]);

/* `code` lies at `address`, just after a call that returns a bool. Returns where it goes on if that is true,
 * or 0 if it does not branch on the result at once. */
uint64_t arch_decode_target_if_true(const uint8_t code[ARCH_DECODE_BRANCH_SIZE], uint64_t address);

/* If `code`, at `address`, begins with a call, a jump or an entry of the PLT, returns its target or the GOT
 * slot that holds the target. Otherwise 0. A short jump counts only as a function's last instruction, since
 * other bytes too often look like one: `left` is how many bytes of the function remain. */
uint64_t arch_decode_callee(const uint8_t code[ARCH_DECODE_JUMP_SIZE], uint64_t address, uint64_t left);

#endif
