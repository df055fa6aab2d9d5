/* The governor chooses the nodes of the team that spans, under `--placement auto`.
 *
 * Its thread at the origin samples every node's activity, one window of time after another, and passes it to
 * policy/scopes.h. The team takes up a change at its next barrier or region. If none comes soon, its threads
 * are migrated by force. Any thread may call a function unless it names one. */
#ifndef OPENPOP_POLICY_GOVERNOR_H
#define OPENPOP_POLICY_GOVERNOR_H

#include "runtime/policy/binding.h"
#include "runtime/policy/counters.h"
#include "runtime/policy/scopes.h"

/* Rises with each change of nodes. */
extern _Atomic uint32_t policy_governor_changes __attribute__((visibility("hidden")));

/* As policy_team_bind, and stores the value of policy_governor_changes that the bindings follow. The first
 * call starts the governor. False, and nothing is bound, if it has given up. */
bool policy_governor_bind(unsigned size, struct policy_binding *bindings, bool balanced, uint32_t *changes);

/* Where that member of the team is about to go. False if it stays. */
bool policy_governor_domain_of(unsigned number, unsigned *domain);

/* For the main thread, before it forms the team for `region`. With `may_cut`, lowers `size` to the CPUs of
 * that region's nodes. Call it also for the first region after one that was cut. */
unsigned policy_governor_fit(const void *region, unsigned size, bool may_cut);

/* For the primary thread. It counts cache misses during the first regions, and must stop before it moves. */
void policy_governor_begin_region(const void *region);
void policy_governor_end_region(void);
void policy_governor_stop_counting(void);
/* A probe takes the hardware counters from the governor, and reports here what they saw. The team and its
 * loops then choose a single node by the same cache misses. */
void policy_governor_add_counts(struct policy_counts counts);

/* Leaves threads where they are from now on: the program moves them itself, or has lost its main thread. */
void policy_governor_give_up(void);
/* It has started and has not given up. */
bool policy_governor_is_active(void);

/* As policy_scopes_list. */
unsigned policy_governor_list(struct policy_decision decisions[POLICY_DECISIONS]);
/* The decision in force for a region. False if the governor is not active. */
bool policy_governor_decision_of(const void *region, struct policy_decision *decision);
/* Cache misses for each thousand instructions; negative without hardware counters. */
double policy_governor_misses(void);

#endif
