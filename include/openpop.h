/* What libopenpop adds to OpenMP. Any thread may call any of these. openpop.f90 has the same for Fortran.
 *
 * A domain is a group of CPUs that share a cache, a NUMA node or a kind of core. A node is one machine of a
 * job. Both are numbered from 0, the domains node by node. */
#ifndef OPENPOP_H
#define OPENPOP_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

int openpop_get_num_domains(void);
/* The domain that the calling thread belongs to. An unbound thread may run on other CPUs. */
int openpop_get_domain_num(void);

int openpop_get_num_nodes(void);
/* The node that the calling thread runs on at this moment. */
int openpop_get_node_num(void);

/* -1 if there is no such domain. */
int openpop_get_domain_node(int domain);
/* 0 if there is no such domain. */
int openpop_get_domain_num_procs(int domain);
/* The speed of one of its CPUs relative to other domains', from OPENPOP_SPEEDS or else the hardware's
 * description. 0 if there is no such domain. */
double openpop_get_domain_speed(int domain);

/* Moves the calling thread at its team's next barrier, or at once in a team of one. Returns 0, or -1 if there
 * is no such domain or the thread may not leave its node. */
int openpop_move_to_domain(int domain);

/* Memory on pages that no other domain's blocks share, aligned to 16 bytes. On failure both return NULL, set
 * errno to EINVAL (no such domain) or ENOMEM, and leave `block` as it was. `block` may be NULL. */
void *openpop_alloc(size_t size, int domain);
void *openpop_realloc(void *block, size_t size, int domain);
/* For blocks from those two, or NULL. */
void openpop_free(void *block);

/* Hints for a job of several nodes. They change no value, do not wait, accept any range, and do nothing on
 * one machine. The first two start to fetch the range to the calling thread's node, to be read or to be
 * written. */
void openpop_prefetch(const void *address, size_t size);
void openpop_prefetch_write(const void *address, size_t size);
/* The team has done with the range: what this node has of it goes to node 0, where serial code runs. */
void openpop_release(const void *address, size_t size);

#ifdef __cplusplus
}
#endif

#endif
