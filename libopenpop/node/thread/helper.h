/* The node library's own kernel threads. They have no slot and take no signal. Any thread. */
#ifndef OPENPOP_THREAD_HELPER_H
#define OPENPOP_THREAD_HELPER_H

#include <sched.h>
#include <stdbool.h>

#define THREAD_CLONE_FLAGS (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)

/* `entry` must not return. */
void thread_spawn_helper(void (*entry)(void *));
bool thread_is_helper(int tid);
unsigned thread_helper_count(void);

#endif
