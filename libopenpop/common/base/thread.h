/* Starting the runtime's threads. glibc takes the program's static thread-local data out of each thread's
 * stack, and may leave only a few KiB. Any thread. */
#ifndef OPENPOP_BASE_THREAD_H
#define OPENPOP_BASE_THREAD_H

#include <pthread.h>

/* The stack size of a thread that runs none of the program's regions. */
#define BASE_HELPER_STACK ((size_t)2 << 20)
/* Less thread-local data than this is not worth a larger stack. */
#define BASE_TLS_UNIT ((size_t)64 << 10)

/* The size of that data, rounded down to the unit. */
size_t base_thread_tls_size(void);

/* pthread_create, with `stack_size` bytes beyond that data. */
int base_thread_create(pthread_t *thread, size_t stack_size, void *(*function)(void *), void *argument);

#endif
