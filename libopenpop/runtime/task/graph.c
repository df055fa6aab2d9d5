#include "runtime/task/graph.h"

#include "runtime/task/history.h"
#include "runtime/task/memory.h"
#include "runtime/task/pool.h"

#define FIRST_SWEEP 16

struct task_edge {
    struct task_node *successor;
    struct task_edge *next;       /* from the same predecessor */
    struct task_edge *next_owned; /* to the same successor, or spare */
};

struct task_graph {
    struct task_history history;
    struct task_use fence;   /* the last task that depends on all memory */
    struct task_node *nodes; /* in use, the newest first */
    size_t node_count;
    size_t sweep_at;
    uint64_t serial;
    struct task_node *spare_nodes;
    struct task_edge *spare_edges;
};

/* Adding a node's edges, or, without a node, only asking whether it would get any. */
struct linking {
    struct task_graph *graph;
    struct task_node *node;
    int64_t count;
};

static struct task_use use_of(struct task_node *node)
{
    return (struct task_use){node, node->serial};
}

static void recycle(struct task_graph *graph, struct task_node *node)
{
    while (node->edges) {
        struct task_edge *edge = node->edges;
        node->edges = edge->next_owned;
        edge->next_owned = graph->spare_edges;
        graph->spare_edges = edge;
    }
    node->serial = 0;
    node->next = graph->spare_nodes;
    graph->spare_nodes = node;
    graph->node_count--;
}

static void sweep(struct task_graph *graph)
{
    for (struct task_node **link = &graph->nodes; *link;) {
        struct task_node *node = *link;
        if (task_use_is_over(use_of(node))) {
            *link = node->next;
            recycle(graph, node);
        } else {
            link = &node->next;
        }
    }
    graph->sweep_at = 2 * graph->node_count + FIRST_SWEEP;
}

static struct task_node *new_node(struct task_graph *graph, struct task *task)
{
    if (!graph->spare_nodes && graph->node_count >= graph->sweep_at)
        sweep(graph);
    struct task_node *node = graph->spare_nodes;
    if (node)
        graph->spare_nodes = node->next;
    else
        node = task_memory(sizeof *node, _Alignof(struct task_node));
    *node = (struct task_node){.task = task, .serial = ++graph->serial, .next = graph->nodes};
    graph->nodes = node;
    graph->node_count++;
    return node;
}

/* Returns false if the predecessor has completed meanwhile. */
static bool add_edge(struct task_graph *graph, struct task_node *from, struct task_node *to)
{
    struct task_edge *edge = graph->spare_edges;
    if (edge)
        graph->spare_edges = edge->next_owned;
    else
        edge = task_memory(sizeof *edge, _Alignof(struct task_edge));
    *edge = (struct task_edge){to, atomic_load(&from->successors), to->edges};
    to->edges = edge;
    /* Only closing competes with this. */
    struct task_edge *first = edge->next;
    return first != TASK_NODE_CLOSED && atomic_compare_exchange_strong(&from->successors, &first, edge);
}

static void follow(struct linking *linking, struct task_use use)
{
    if (use.node == linking->node || task_use_is_over(use))
        return;
    linking->count += !linking->node || add_edge(linking->graph, use.node, linking->node);
    if (linking->node && !linking->node->task)
        use.node->is_watched = true;
}

static bool is_answered(const struct linking *linking)
{
    return !linking->node && linking->count > 0;
}

static void follow_record(struct linking *linking, struct task_record *record, enum task_access access)
{
    const struct task_use *uses;
    /* The newest first: it is the likeliest to be incomplete. */
    for (uint32_t i = task_record_conflicts(record, access, &uses); i > 0 && !is_answered(linking); i--)
        follow(linking, uses[i - 1]);
}

/* The fence stands for all that came before it. */
static void follow_all_since_fence(struct linking *linking)
{
    struct task_graph *graph = linking->graph;
    for (struct task_node *node = graph->nodes;
         node && node->serial > graph->fence.serial && !is_answered(linking); node = node->next)
        follow(linking, use_of(node));
}

/* With `recorded`, later tasks will depend on the node in turn. */
static void follow_dependences(struct linking *linking, const struct task_dependences *dependences,
                               bool recorded)
{
    struct task_graph *graph = linking->graph;
    if (graph->fence.node && dependences->count > 0)
        follow(linking, graph->fence);
    for (size_t i = 0; i < dependences->count && !is_answered(linking); i++) {
        struct task_dependence item = dependences->items[i];
        if (item.access == TASK_ALL_MEMORY) {
            follow_all_since_fence(linking);
            if (recorded)
                graph->fence = use_of(linking->node);
        } else if (recorded) {
            struct task_record *record = task_history_enter(&graph->history, item.address);
            follow_record(linking, record, item.access);
            task_record_add(record, item.access, use_of(linking->node));
        } else {
            struct task_record *record = task_history_find(&graph->history, item.address);
            if (record)
                follow_record(linking, record, item.access);
        }
    }
}

/* Predecessors may count down before this counts up. They start from zero, so none of them takes itself for
 * the last. Returns whether the node is ready. */
static bool finish_linking(const struct linking *linking)
{
    return linking->count == 0 ||
           atomic_fetch_add(&linking->node->blockers, linking->count) == -linking->count;
}

bool task_graph_allows(struct task_graph *graph, const struct task_dependences *dependences)
{
    struct linking linking = {.graph = graph};
    follow_dependences(&linking, dependences, false);
    return linking.count == 0;
}

bool task_graph_add(struct task *task, const struct task_dependences *dependences)
{
    if (dependences->count == 0)
        return true;
    struct task_graph *graph = task->parent->graph;
    if (!graph) {
        graph = task->parent->graph = task_memory(sizeof *graph, _Alignof(struct task_graph));
        *graph = (struct task_graph){.sweep_at = FIRST_SWEEP};
    }
    task->node = new_node(graph, task);
    struct linking linking = {graph, task->node, 0};
    follow_dependences(&linking, dependences, true);
    return finish_linking(&linking);
}

void task_graph_complete(struct task *task, struct task_slot *slot)
{
    struct task_edge *edge = atomic_exchange(&task->node->successors, TASK_NODE_CLOSED);
    /* The newest successor comes first, so the oldest ends up where this thread pops next. */
    while (edge) {
        /* Once it is counted down, the successor may be gone, and its edges with it. */
        struct task_node *node = edge->successor;
        struct task *successor = node->task;
        edge = edge->next;
        if (atomic_fetch_sub(&node->blockers, 1) != 1)
            continue;
        if (successor)
            task_pool_queue(slot, successor);
        else
            task_pool_wake_slot(task->home);
    }
}

struct task_node *task_graph_watch(struct task_graph *graph, const struct task_dependences *dependences)
{
    struct linking linking = {graph, new_node(graph, NULL), 0};
    follow_dependences(&linking, dependences, false);
    finish_linking(&linking);
    return linking.node;
}

bool task_graph_unblocked(const void *node)
{
    return atomic_load(&((const struct task_node *)node)->blockers) == 0;
}

void task_graph_unwatch(struct task_node *node)
{
    atomic_store_explicit(&node->successors, TASK_NODE_CLOSED, memory_order_relaxed);
}

void task_graph_destroy(struct task_graph *graph)
{
    while (graph->nodes) {
        struct task_node *node = graph->nodes;
        graph->nodes = node->next;
        recycle(graph, node);
    }
    while (graph->spare_nodes) {
        struct task_node *node = graph->spare_nodes;
        graph->spare_nodes = node->next;
        heap_free(node);
    }
    while (graph->spare_edges) {
        struct task_edge *edge = graph->spare_edges;
        graph->spare_edges = edge->next_owned;
        heap_free(edge);
    }
    task_history_destroy(&graph->history);
    heap_free(graph);
}
