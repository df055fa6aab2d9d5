/* Short loops in x86-64 machine code. Pure, and needs no library. */
#ifndef OPENPOP_ARCH_LOOP_H
#define OPENPOP_ARCH_LOOP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One byte that raises SIGSEGV with SI_KERNEL, and leaves the program counter at itself. */
#define ARCH_LOOP_TRAP 0xf4

/* `code` is the start of an instruction, in memory that can be read from `start` to `end`. Returns the short
 * conditional branch that closes its loop, if the loop has only moves, comparisons, fences and ways out. Else
 * NULL. */
const uint8_t *arch_loop_find_branch(const uint8_t *code, const uint8_t *start, const uint8_t *end);

/* Where such a branch leads with these flags. `opcode` stands for its first byte, which is not read. */
const uint8_t *arch_loop_follow_branch(const uint8_t *branch, uint8_t opcode, uint64_t flags);

#endif
