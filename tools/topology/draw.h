/* The picture of `openpop topology`. For the main thread. */
#ifndef OPENPOP_TOPOLOGY_DRAW_H
#define OPENPOP_TOPOLOGY_DRAW_H

#include "runtime/policy/speeds.h"
#include "runtime/team/preview.h"

/* Prints topo_domains(), each with its speed, its cores and its threads of `team`. */
void topology_draw(const struct team_preview *team, const struct policy_speeds *speeds);

#endif
