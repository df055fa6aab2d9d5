/* The launcher for a job whose nodes are all processes of this machine, joined over loopback. */
#ifndef OPENPOP_TOOLS_LOCAL_H
#define OPENPOP_TOOLS_LOCAL_H

#include "program.h"
#include "settings/settings.h"

/* Runs the program on settings->nodes nodes, and ends as it does. */
_Noreturn void local_launch(const struct settings *settings, const struct program *program);

#endif
