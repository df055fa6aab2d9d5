/* What a program inherits from its parent besides its start (wire.h), and ssh does not carry. */
#ifndef OPENPOP_LAUNCH_INHERITANCE_H
#define OPENPOP_LAUNCH_INHERITANCE_H

#include <signal.h>
#include <sys/resource.h>
#include <sys/types.h>

/* The same on every kernel and libc. */
#define INHERITANCE_LIMITS (RLIMIT_RTTIME + 1)

struct inheritance {
    struct rlimit limits[INHERITANCE_LIMITS];
    sigset_t ignored, blocked;
    mode_t umask;
    int niceness;
    unsigned closed_streams; /* a bit for each of the three */
};

/* Before this process changes any of it. */
struct inheritance inheritance_here(void);

/* For every node. Without privileges, a process can only become nicer. */
void inheritance_adopt_niceness(const struct inheritance *inheritance);

/* For the origin: all the rest. Where this machine's hard limit is the lower, that one stays. So does its
 * limit on locked memory, which is set for its RDMA card. */
void inheritance_adopt(const struct inheritance *inheritance);

#endif
