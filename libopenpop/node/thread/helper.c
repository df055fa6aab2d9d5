#include "node/thread/helper.h"

#include "common/freestanding/freestanding.h"
#include "node/thread/thread.h"

#define MOST_HELPERS (JOB_MAX_SHARDS + 7)

static _Atomic int helpers[MOST_HELPERS];
static _Atomic unsigned helper_count;

void thread_spawn_helper(void (*entry)(void *))
{
    char *stack = freestanding_map(THREAD_STACK_SIZE);
    uint64_t mask = thread_sigmask(SIG_BLOCK, UINT64_MAX);
    long tid = arch_clone(THREAD_CLONE_FLAGS, stack + THREAD_STACK_SIZE, NULL, entry, NULL);
    thread_sigmask(SIG_SETMASK, mask);
    helpers[helper_count++ % MOST_HELPERS] = (int)freestanding_check(tid, "start a thread of its own");
}

bool thread_is_helper(int tid)
{
    for (unsigned i = 0; i < MOST_HELPERS; i++)
        if (tid > 0 && helpers[i] == tid)
            return true;
    return false;
}

unsigned thread_helper_count(void)
{
    return helper_count;
}
