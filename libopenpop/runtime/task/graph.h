/* The dependences among the children of one task.
 *
 * Only the thread that runs the parent looks addresses up, adds edges and recycles nodes, so none of that
 * takes a lock. Other threads do two things: close the successor list of a task that they complete, and count
 * down the successors that were on it. Memory is in proportion to the children that are not complete. */
#ifndef OPENPOP_TASK_GRAPH_H
#define OPENPOP_TASK_GRAPH_H

#include "runtime/task/task.h"

/* Whether a task with these dependences could run now. */
bool task_graph_allows(struct task_graph *graph, const struct task_dependences *dependences);

/* Enters `task` in its parent's graph. Returns whether it is ready; if not, its last predecessor will queue
 * it. */
bool task_graph_add(struct task *task, const struct task_dependences *dependences);

/* Any thread. Queues the successors that this makes ready; `slot` is as for task_pool_queue. */
void task_graph_complete(struct task *task, struct task_slot *slot);

/* A node without a task, which nothing will depend on. Its last predecessor wakes the parent's thread. */
struct task_node *task_graph_watch(struct task_graph *graph, const struct task_dependences *dependences);
bool task_graph_unblocked(const void *node);
void task_graph_unwatch(struct task_node *node);

/* Any thread, once the parent and its children are complete. */
void task_graph_destroy(struct task_graph *graph);

#endif
