/* Slow paths read files and join threads, but to the program a construct is no cancellation point and leaves
 * errno alone. Any thread. */
#ifndef OPENPOP_TEAM_CALLER_H
#define OPENPOP_TEAM_CALLER_H

#include <errno.h>
#include <pthread.h>

struct team_caller {
    int error;
    int cancel_state;
};

static inline struct team_caller team_caller_save(void)
{
    struct team_caller caller = {.error = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
    return caller;
}

static inline void team_caller_restore(struct team_caller caller)
{
    pthread_setcancelstate(caller.cancel_state, NULL);
    errno = caller.error;
}

#endif
