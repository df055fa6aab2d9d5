/* The picture of `openpop topology`. */
#ifndef OPENPOP_TOOLS_TOPOLOGY_H
#define OPENPOP_TOOLS_TOPOLOGY_H

#include "team/preview.h"
#include "team/speeds.h"

/* Prints topo_domains(), each with its speed, its cores and its threads of `team`. */
void topology_draw(const struct team_preview *team, const struct team_speeds *speeds);

#endif
