/* The steps of `openpop run` that `openpop rejoin` takes again. */
#ifndef OPENPOP_LAUNCH_RUN_H
#define OPENPOP_LAUNCH_RUN_H

#include "runtime/settings/settings.h"
#include "tools/launch/inspection.h"

/* A warning, or under --placement spread a failure. `nodes` is 0 if it is not known. */
void run_tell_of_obstacle(const struct settings *settings, const char *name, unsigned nodes,
                          const char *obstacle);

/* Tells why not. */
bool run_can_span(const struct settings *settings, const char *name, const struct inspection *inspection,
                  unsigned nodes);

_Noreturn void run_on_one_node(const struct program *program);

/* On the gathered nodes, or with 0 on settings->nodes of this machine; or failing that on one. */
_Noreturn void run_launch(const struct settings *settings, const struct program *program, unsigned gathered);

/* The rest of `run`, on the origin. `gathered` counts the nodes that a launcher has brought, or is 0. */
_Noreturn void run_here(const struct settings *settings, char **argv, unsigned gathered);

int launch_run_main(char **argv);
int launch_join_main(char **argv);
int launch_rejoin_main(char **argv);

#endif
