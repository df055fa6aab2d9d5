/* A companion is a second program in the node's own address space, with its own loader and libc. All its
 * memory lies in the node library's range, so it is private to the node, and a child of fork has none of it.
 * This lets the node library use libraries that need libc.
 *
 * The companion's main makes one thread for each channel, and then the system call ARCH_TRAP_NUMBER with a
 * pointer to its functions. It never continues, and those threads never start: they only provide thread-local
 * data, which the threads that call the functions borrow.
 *
 * From linux_companion_start to linux_companion_settle the process must have one thread, which may call the
 * functions directly. The companion's system calls are intercepted meanwhile. Afterwards they are not, so it
 * must no longer map memory or open files. */
#ifndef OPENPOP_LINUX_COMPANION_H
#define OPENPOP_LINUX_COMPANION_H

#include <stdbool.h>
#include <stdint.h>

/* Has `loader` run `program`, with the library path of `environment`. Returns main's pointer, or NULL. */
const void *linux_companion_start(const char *loader, const char *program, char **environment);
/* Keeps the companion's memory and descriptors, or releases them. Also needed after a start that failed. */
void linux_companion_settle(bool keep);

/* Calls of its functions go between these two. One thread at a time for each channel. */
uintptr_t linux_companion_enter(unsigned channel);
void linux_companion_leave(uintptr_t entered);

#endif
