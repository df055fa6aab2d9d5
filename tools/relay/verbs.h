/* librdmacm and libibverbs, loaded on demand, and the objects that the files behind relay/fabric.h share.
 * The calls that move data are inline in the headers, and need no symbol. */
#ifndef OPENPOP_RELAY_VERBS_H
#define OPENPOP_RELAY_VERBS_H

#include <rdma/rdma_cma.h>

#include "tools/relay/fabric.h"

#define RELAY_VERBS_FUNCTIONS(each)                                                                          \
    each(ibv_ack_cq_events) each(ibv_alloc_pd) each(ibv_create_comp_channel) each(ibv_create_cq)             \
        each(ibv_get_cq_event) each(ibv_get_device_name) each(ibv_reg_mr) each(ibv_wc_status_str)            \
            each(rdma_accept) each(rdma_ack_cm_event) each(rdma_bind_addr) each(rdma_connect)                \
                each(rdma_create_event_channel) each(rdma_create_id) each(rdma_create_qp)                    \
                    each(rdma_destroy_id) each(rdma_event_str) each(rdma_get_cm_event) each(rdma_listen)     \
                        each(rdma_reject) each(rdma_resolve_addr) each(rdma_resolve_route)

/* The macro would call the symbol. */
#undef ibv_reg_mr

struct relay_verbs {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member. */
#define RELAY_VERBS_POINTER(name) __typeof__(name) *name;
    RELAY_VERBS_FUNCTIONS(RELAY_VERBS_POINTER)
#undef RELAY_VERBS_POINTER

    struct rdma_event_channel *events;
    struct rdma_cm_id *listener; /* NULL once all nodes are connected */
    struct ibv_context *device;
    struct rdma_cm_id *connections[JOB_MAX_NODES];
};

extern struct relay_verbs relay_verbs;

/* Registers the slots and makes the one completion queue. */
bool relay_verbs_open_queues(struct job_rings *rings, struct relay_rdma_text *why);
/* Gives a peer's connection its queue pair, and opens its flow. Returns 0 or an errno. */
int relay_verbs_open_flow(struct job_rings *rings, unsigned peer, struct relay_flow *flow);

#endif
