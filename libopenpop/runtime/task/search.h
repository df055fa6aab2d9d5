/* Finding a task that a waiting thread may run. For task/ only, and for the worker's thread.
 *
 * A task may wait, in the program's own code, for another task or for the code after a taskwait. So, as
 * under libgomp, a thread runs only tasks that its wait needs, and at a barrier it runs the oldest first. */
#ifndef OPENPOP_TASK_SEARCH_H
#define OPENPOP_TASK_SEARCH_H

#include "runtime/task/pool.h"

enum task_scope {
    TASK_OF_THE_PHASE,   /* at a barrier */
    TASK_DESCENDANTS,    /* of the current task; all scopes below are subsets */
    TASK_CHILDREN,       /* and what they wait for in turn */
    TASK_CHILDREN_FIRST, /* the same, but any descendant before the thread sleeps */
    TASK_PREDECESSORS,   /* children, and first those that task_graph_watch has marked */
    TASK_OF_THE_GROUP,   /* the innermost, and children that those may depend on */
};

struct task_search {
    struct task_worker *worker;
    enum task_scope scope;
    bool patient;          /* the last search before sleeping, which must miss nothing */
    bool own_is_exhausted; /* the worker's deque has no task in the scope */
    bool has_released;     /* the last task may have queued successors, whose data is at hand */
};

/* On the worker's node. NULL if there is none. */
struct task *task_search_nearby(struct task_search *search);

/* As task_remote_steal. */
struct task *task_search_remotely(const struct task_search *search, uint64_t *pause_ns);

/* The oldest task in the worker's own deque, at a barrier. */
struct task *task_search_own(const struct task_search *search);

#endif
