/* The page hold: a page stays with the thread that fetched it long enough to be of use. Part of the
 * protocol; pure; one thread at a time. */
#ifndef OPENPOP_COHERENCE_HOLD_H
#define OPENPOP_COHERENCE_HOLD_H

#include "node/coherence/protocol.h"

/* At a new fault, which `access` describes. An instruction that needs several pages, or a loop that writes
 * several contested ones, pins the lower ones while it fetches the higher: the node with the lowest page wins
 * them all. */
void coherence_hold_refault(struct coherence_protocol *node, struct coherence_access *access, unsigned stuck,
                            uint64_t now);
void coherence_hold_take(struct coherence_access *access);
void coherence_hold_start(struct coherence_protocol *node, struct coherence_access *access, uint64_t now);
void coherence_hold_release(struct coherence_access *access);

/* Narrows `run`, around `page`, to what another node may have with `right`. False if that excludes `page`. */
bool coherence_hold_narrow(const struct coherence_protocol *node, struct coherence_run *run, uint64_t page,
                           enum coherence_right right, uint64_t now);
uint64_t coherence_hold_next_end(const struct coherence_protocol *node, uint64_t now);
/* Unlists the accesses that neither wait nor hold. */
void coherence_hold_prune(struct coherence_protocol *node, uint64_t now);

#endif
