/* The side of a meeting (meeting.h) that is not the origin. */
#ifndef OPENPOP_LAUNCH_MEMBER_H
#define OPENPOP_LAUNCH_MEMBER_H

#include "tools/launch/address.h"

/* If set, the other end of origin_launcher.admit. */
extern bool (*member_introduce)(int origin);

/* Calls the origin and takes part in the job. The status is 0 unless the origin is lost, so that a launcher
 * that reports the worst of its tasks reports the origin's. Only then is there a message, which goes to the
 * descriptor `complaints`. */
_Noreturn void member_serve(struct address *contact, unsigned node, int complaints);

#endif
