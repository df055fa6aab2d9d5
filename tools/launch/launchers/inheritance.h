/* The attributes that a program inherits from its parent, and that ssh does not carry. bootstrap/start.h has
 * the rest. For the main thread. */
#ifndef OPENPOP_LAUNCH_LAUNCHERS_INHERITANCE_H
#define OPENPOP_LAUNCH_LAUNCHERS_INHERITANCE_H

#include <signal.h>
#include <sys/resource.h>
#include <sys/types.h>

/* The same on every kernel and libc. */
#define LAUNCHER_INHERITANCE_LIMITS (RLIMIT_RTTIME + 1)

struct launcher_inheritance {
    struct rlimit limits[LAUNCHER_INHERITANCE_LIMITS];
    sigset_t ignored, blocked;
    mode_t umask;
    int niceness;
    unsigned closed_streams; /* a bit for each of the three */
};

/* Call this before the process changes any of them. */
struct launcher_inheritance launcher_inheritance_here(void);

/* For every node. Without privileges, a process can only become nicer. */
void launcher_inheritance_adopt_niceness(const struct launcher_inheritance *inheritance);

/* For the origin: all the rest. Where this machine's hard limit is the lower, that one stays. So does its
 * limit on locked memory, which is set for its RDMA card. */
void launcher_inheritance_adopt(const struct launcher_inheritance *inheritance);

#endif
