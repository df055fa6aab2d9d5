/* Linked with the command's other objects, this makes an openpop that claims the next protocol version. */
#include "net/job.h"

enum {
    NEXT_VERSION = NET_JOB_VERSION + 1
};
#undef NET_JOB_VERSION
#define NET_JOB_VERSION NEXT_VERSION

#include "net/handshake.c" // NOLINT(bugprone-suspicious-include): it is what sends the version
