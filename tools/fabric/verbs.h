/* librdmacm and libibverbs, loaded on demand, and the objects that the files behind connect.h and queues.h
 * share. The calls that move data are inline in the headers, and need no symbol. */
#ifndef OPENPOP_FABRIC_VERBS_H
#define OPENPOP_FABRIC_VERBS_H

#include <rdma/rdma_cma.h>

#include "common/job/job.h"

#define FABRIC_VERBS_FUNCTIONS(each)                                                                         \
    each(ibv_alloc_pd) each(ibv_dereg_mr) each(ibv_create_comp_channel) each(ibv_create_cq)                  \
        each(ibv_get_cq_event) each(ibv_get_device_name) each(ibv_reg_mr) each(ibv_wc_status_str)            \
            each(rdma_accept) each(rdma_ack_cm_event) each(rdma_bind_addr) each(rdma_connect)                \
                each(rdma_create_event_channel) each(rdma_create_id) each(rdma_create_qp)                    \
                    each(rdma_destroy_id) each(rdma_event_str) each(rdma_get_cm_event) each(rdma_listen)     \
                        each(rdma_reject) each(rdma_resolve_addr) each(rdma_resolve_route)

/* The macro would call the symbol. */
#undef ibv_reg_mr

/* Where a peer may write. */
struct fabric_target {
    uint64_t address;
    uint32_t key;
    uint32_t unused;
};

struct fabric_link {
    struct rdma_cm_id *id;
    bool is_established;
    struct fabric_target target;
    uint32_t most_inline;
    uint32_t notes_sent;
};

struct fabric_verbs {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member. */
#define FABRIC_VERBS_POINTER(name) __typeof__(name) *name;
    FABRIC_VERBS_FUNCTIONS(FABRIC_VERBS_POINTER)
#undef FABRIC_VERBS_POINTER

    struct rdma_event_channel *events;
    struct rdma_cm_id *listener; /* NULL once all nodes are connected */
    struct ibv_context *device;
    struct fabric_link links[JOB_MAX_NODES]; /* at channel * node_count + peer */
};

extern struct fabric_verbs fabric_verbs;

#endif
