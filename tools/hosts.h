/* Lists of hosts, as people write them for any launcher. A host and port is one node, however often it is
 * named and whatever its slots. Every failure ends the process with a message. */
#ifndef OPENPOP_TOOLS_HOSTS_H
#define OPENPOP_TOOLS_HOSTS_H

#include "base/span.h"

struct hosts {
    unsigned count;                 /* at least 1 */
    char *names[SPAN_MAX_NODES];    /* [USER@]HOST; none starts with '-' */
    unsigned ports[SPAN_MAX_NODES]; /* of ssh; 0 for its default */
};

void hosts_from_list(struct hosts *hosts, const char *list);
void hosts_from_file(struct hosts *hosts, const char *path);

#endif
