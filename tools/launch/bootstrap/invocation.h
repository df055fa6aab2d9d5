/* Under srun or mpirun each task has its own program, arguments, folder and input file. The job runs the
 * first task's, so all must agree. For the main thread. Both functions fail as command/message.h says. */
#ifndef OPENPOP_LAUNCH_BOOTSTRAP_INVOCATION_H
#define OPENPOP_LAUNCH_BOOTSTRAP_INVOCATION_H

#include <stdbool.h>

/* On the origin. Sets `difference` to a phrase that follows the other node's name, or to NULL. */
bool bootstrap_invocation_ask(int link, char **argv, const char **difference);
/* On the other node. */
bool bootstrap_invocation_answer(int link, char **argv);

#endif
