/* The picture of `openpop topology`. */
#ifndef OPENPOP_TOPOLOGY_TOPOLOGY_H
#define OPENPOP_TOPOLOGY_TOPOLOGY_H

#include "runtime/policy/speeds.h"
#include "runtime/team/preview.h"

/* Prints topo_domains(), each with its speed, its cores and its threads of `team`. */
void topology_draw(const struct team_preview *team, const struct policy_speeds *speeds);

int topology_main(char **argv);

#endif
