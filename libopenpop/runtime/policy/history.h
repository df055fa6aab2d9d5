/* HetProbe's probe caches. A loop has one for each way of binding a team to the domains. They outlive teams,
 * so a program that changes its team's size back and forth loses nothing. Any thread. */
#ifndef OPENPOP_POLICY_HISTORY_H
#define OPENPOP_POLICY_HISTORY_H

#include "runtime/policy/region.h"

/* For the loop at code address `site`, on a team with `threads[d]` members in each domain d. A history is
 * made on first use, and never freed. */
struct policy_history *policy_history_of(const void *site, const unsigned *threads);

#endif
