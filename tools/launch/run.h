/* `openpop run`: picks the launcher, and decides whether the program spans nodes. `openpop join` and `openpop
 * rejoin` share its later steps. For the main thread. */
#ifndef OPENPOP_LAUNCH_RUN_H
#define OPENPOP_LAUNCH_RUN_H

#include "runtime/settings/settings.h"
#include "tools/launch/program/inspect.h"

int launch_run_main(char **argv);

/* What follows once the launcher is chosen. `gathered` counts the nodes that it has connected, or is 0. */
_Noreturn void launch_on_origin(const struct settings *settings, char **argv, unsigned gathered);

/* Runs the program on the gathered nodes, or with 0 on settings->nodes of this machine. If it cannot span
 * nodes, it runs on one. */
_Noreturn void launch_job(const struct settings *settings, const struct program *program, unsigned gathered);
_Noreturn void launch_on_one_node(const struct program *program);

/* Reports the obstacle if it returns false. */
bool launch_can_span(const struct settings *settings, const char *name,
                     const struct program_inspection *inspection, unsigned nodes);
/* A warning, or under --placement spread a failure. `nodes` is 0 if it is not known. */
void launch_report_obstacle(const struct settings *settings, const char *name, unsigned nodes,
                            const char *obstacle);

#endif
