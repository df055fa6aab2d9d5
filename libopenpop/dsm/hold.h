/* The page hold: a page stays with the thread that fetched it long enough to be of use. Part of the
 * protocol; pure; one thread at a time. */
#ifndef OPENPOP_DSM_HOLD_H
#define OPENPOP_DSM_HOLD_H

#include "dsm/protocol.h"

/* At a new fault, which `access` describes. An instruction that needs several pages, or a loop that writes
 * several contested ones, pins the lower ones while it fetches the higher: the node with the lowest page wins
 * them all. */
void dsm_hold_refault(struct dsm_protocol *node, struct dsm_access *access, unsigned stuck, uint64_t now);
void dsm_hold_take(struct dsm_access *access);
void dsm_hold_start(struct dsm_protocol *node, struct dsm_access *access, uint64_t now);
void dsm_hold_release(struct dsm_access *access);

/* Narrows `run`, around `page`, to what another node may have with `right`. False if that excludes `page`. */
bool dsm_hold_narrow(const struct dsm_protocol *node, struct dsm_run *run, uint64_t page,
                     enum dsm_right right, uint64_t now);
uint64_t dsm_hold_next_end(const struct dsm_protocol *node, uint64_t now);
/* Unlists the accesses that neither wait nor hold. */
void dsm_hold_prune(struct dsm_protocol *node, uint64_t now);

#endif
