/* Private memory for the length of one system call: the thread's own scratch area, and mappings beyond that,
 * which are backed only where touched. For the thread's own SIGSYS handler. */
#ifndef OPENPOP_CLUSTER_SCRATCH_H
#define OPENPOP_CLUSTER_SCRATCH_H

#include "cluster/thread.h"

/* Starts with all but `thread` zeroed. A copy of it is a mark to rewind to. */
struct cluster_scratch {
    struct cluster_thread *thread;
    size_t used;      /* of thread->scratch */
    void *mapping;    /* the newest */
    char *next, *end; /* what is free in it */
};

/* These return NULL if there is no memory. A block of a page or more is aligned to a page. */
void *cluster_scratch_take(struct cluster_scratch *scratch, size_t size);
/* A block on pages that will never be used again, and that ends where unmapped memory begins. */
void *cluster_scratch_map(struct cluster_scratch *scratch, size_t size);

/* Frees what was taken since the mark. */
void cluster_scratch_rewind(struct cluster_scratch *scratch, struct cluster_scratch mark);

#endif
