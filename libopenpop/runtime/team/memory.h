/* Memory for teams. Running out ends the process with a message. Any thread. */
#ifndef OPENPOP_TEAM_MEMORY_H
#define OPENPOP_TEAM_MEMORY_H

#include "runtime/team/layout.h"

/* Zeroed, on cache lines of its own, and in a job on pages of its own. Release with heap_free. */
void *team_alloc(size_t size) __attribute__((returns_nonnull));

/* The team's group for `domain` and its site for `node`: made on first use, and then the same every time. For
 * the one thread that is laying the team out. */
struct team_group *team_node_local_group(struct team *team, unsigned node, unsigned domain);
struct team_site *team_node_local_site(struct team *team, unsigned node);

/* Leaves a dead team's groups and sites to other teams. */
void team_node_local_release(struct team *team);
/* In the child of a fork. */
void team_node_local_forget(void);

#endif
