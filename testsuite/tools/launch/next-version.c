/* Linked with the command's other objects, this makes an openpop that claims the next protocol version. */
#include "common/job/launch.h"

enum {
    NEXT_VERSION = JOB_LAUNCH_VERSION + 1
};
#undef JOB_LAUNCH_VERSION
#define JOB_LAUNCH_VERSION NEXT_VERSION

#include "tools/mesh/handshake.c" // NOLINT(bugprone-suspicious-include): it is what sends the version
