/* Whether this machine can use RDMA. For a process with one thread. */
#ifndef OPENPOP_FABRIC_PROBE_H
#define OPENPOP_FABRIC_PROBE_H

#include "common/job/fabric.h"

/* Whether this build and this machine may have it. It loads nothing, and takes microseconds. */
bool fabric_present(struct job_fabric_text *why);

/* Whether this machine could be one of two nodes. `interface` may be NULL. `text` names the device and its
 * address, or says why not. The libraries stay loaded. */
bool fabric_usable(const char *interface, struct job_fabric_text *text);

/* Formats `text`. Returns false, for a caller that fails with that reason. */
bool fabric_say(struct job_fabric_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
