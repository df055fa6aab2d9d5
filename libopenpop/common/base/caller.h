/* Slow paths read files and join threads, but to the program a construct is no cancellation point and leaves
 * errno alone. Any thread. */
#ifndef OPENPOP_BASE_CALLER_H
#define OPENPOP_BASE_CALLER_H

#include <errno.h>
#include <pthread.h>

struct base_caller {
    int error;
    int cancel_state;
};

static inline struct base_caller base_caller_save(void)
{
    struct base_caller caller = {.error = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
    return caller;
}

static inline void base_caller_restore(struct base_caller caller)
{
    pthread_setcancelstate(caller.cancel_state, NULL);
    errno = caller.error;
}

#endif
