/* Lists of hosts, as people write them for any launcher. A host and port is one node, however often it is
 * named and whatever its slots. For the main thread. A failure ends the process with a message. */
#ifndef OPENPOP_LAUNCH_LAUNCHERS_HOSTS_H
#define OPENPOP_LAUNCH_LAUNCHERS_HOSTS_H

#include "common/job/job.h"

struct launcher_hosts {
    unsigned count;                /* at least 1 */
    char *names[JOB_MAX_NODES];    /* [USER@]HOST; none starts with '-' */
    unsigned ports[JOB_MAX_NODES]; /* of ssh; 0 for its default */
};

void launcher_hosts_from_list(struct launcher_hosts *hosts, const char *list);
void launcher_hosts_from_file(struct launcher_hosts *hosts, const char *path);

#endif
