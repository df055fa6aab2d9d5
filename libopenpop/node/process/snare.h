/* A snare is a trap in place of the branch that closes one of the program's spin loops. It tells of a
 * spinning thread at once, where a timer is late and dear. The branch is then carried out by hand, so a snare
 * in the wrong loop costs only time; one that catches too few spinning threads, or whose loop they do not
 * leave, is lifted.
 *
 * Snares lie only at the origin, in code that was loaded at the start, which no other node copies. Any
 * thread, on its private stack and without the hub's lock. */
#ifndef OPENPOP_PROCESS_SNARE_H
#define OPENPOP_PROCESS_SNARE_H

#include "common/arch/context.h"

/* For a thread that spins at `pc`: lays one in its loop, if that can be done. */
void process_snare_lay(uintptr_t pc);

enum process_snare_outcome {
    PROCESS_SNARE_NONE, /* the signal has another cause */
    PROCESS_SNARE_PASSED,
    PROCESS_SNARE_CAUGHT, /* the thread spins while another needs its CPU */
};

/* Takes the thread past the snare that raised this signal. It stands still if its registers are as at the
 * last. */
enum process_snare_outcome process_snare_pass(const siginfo_t *info, struct arch_context *context,
                                              bool stands_still);

/* Before the program changes the mappings of a range. If its code is there, all snares go, for good. */
void process_snare_make_way(uint64_t start, uint64_t size);
/* With the lock, as in the child of a fork, where nothing handles the traps. */
void process_snare_lift_all(void);

#endif
