/* The decisions that OPENPOP_REMEMBER keeps from one run of a program to its next: read on first use, and
 * stored when the program exits. Without that setting, and in the child of a fork, nothing is read or
 * stored. Any thread. */
#ifndef OPENPOP_POLICY_REMEMBER_H
#define OPENPOP_POLICY_REMEMBER_H

#include "runtime/policy/scopes.h"

/* For the library's constructor, after job_find. */
void policy_remember_startup(void);
/* The default team size. It is the number of CPUs, unless dyn-var is set and the last run kept to one node.
 */
unsigned policy_remember_team_size(void);

typedef unsigned policy_decision_lister(struct policy_decision decisions[POLICY_DECISIONS]);

/* Starts the zeroed `scopes` as the last run advised, or else on all nodes. At exit, the advice from `list`
 * is stored, unless the remembered placement has set this run's team size. */
void policy_remember_placement(struct policy_scopes *scopes, const struct policy_job *job,
                               policy_decision_lister *list);

/* An earlier run found that a balanced team loses by sharing CPUs, and could not shrink. */
bool policy_remember_recall_unshared(void);
void policy_remember_note_unshared(void);

/* Starts the new history of the loop at `site` where the last run left it, and has it stored at exit. */
void policy_remember_loop(const void *site, struct policy_history *history);

#endif
