/* For each address in a depend clause, the children of one task that used it last.
 * For the thread that runs their parent. */
#ifndef OPENPOP_TASK_HISTORY_H
#define OPENPOP_TASK_HISTORY_H

#include "runtime/task/task.h"

struct task_edge;

/* A task's place in a graph. It is recycled but not freed while the graph lives. */
struct task_node {
    _Atomic(struct task_edge *) successors; /* TASK_NODE_CLOSED once the task is complete */
    _Atomic int64_t blockers;               /* predecessors that are not complete */
    struct task *task;
    uint64_t serial;         /* rises with each use of any node */
    struct task_edge *edges; /* that lead here; their memory is this node's */
    struct task_node *next;
    bool is_watched; /* the parent waits for it */
};

#define TASK_NODE_CLOSED ((struct task_edge *)1)

/* Stays valid when the node is recycled, so nodes need no reference counts. */
struct task_use {
    struct task_node *node;
    uint64_t serial;
};

/* If so, acquires what the task did, from the exchange in task_graph_complete. */
static inline bool task_use_is_over(struct task_use use)
{
    return use.node->serial != use.serial ||
           atomic_load_explicit(&use.node->successors, memory_order_acquire) == TASK_NODE_CLOSED;
}

#define TASK_RECORD_INLINE 2

/* The uses of an address come in generations: one writer, or any number of tasks with the same shared access.
 * uses[0..split) is the generation before the last, which one more member of the last would depend on. */
struct task_record {
    const void *address;
    uint32_t capacity; /* 0 in a free slot */
    uint32_t count;
    uint32_t split;
    enum task_access access; /* of the last generation */
    union {
        struct task_use few[TASK_RECORD_INLINE];
        struct task_use *many;
    };
};

/* A hash table with linear probing. Starts zeroed. */
struct task_history {
    struct task_record *records;
    size_t capacity; /* a power of two, or 0 */
    size_t count;
};

/* NULL if the address has no record. */
struct task_record *task_history_find(struct task_history *history, const void *address);
/* Makes the record if need be, which may move the others and drop those whose uses are over. */
struct task_record *task_history_enter(struct task_history *history, const void *address);
void task_history_destroy(struct task_history *history);

/* The uses that a new one with `access` comes after. Returns their number. */
uint32_t task_record_conflicts(struct task_record *record, enum task_access access,
                               const struct task_use **uses);
void task_record_add(struct task_record *record, enum task_access access, struct task_use use);

#endif
