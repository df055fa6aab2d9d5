/* What each of a launcher's tasks was told to run: program, arguments, folder and input file. A job runs the
 * first task's, so all must agree. */
#ifndef OPENPOP_LAUNCH_INVOCATION_H
#define OPENPOP_LAUNCH_INVOCATION_H

#include <stdbool.h>

/* On the origin. Sets `difference` to a phrase that follows the other node's name, or to NULL. Both fail as
 * wire.h says. */
bool invocation_ask(int link, char **argv, const char **difference);
/* On the other node. */
bool invocation_answer(int link, char **argv);

#endif
