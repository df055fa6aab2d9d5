/* Turns shared memory that has come to stay on this node into huge pages, with MADV_COLLAPSE, in about 1% of
 * the node's CPU time. It needs no lock against the protocol: the kernel refuses a block in which a tracked
 * page is absent or write-protected, and splits the huge page again when a part of it leaves. */
#ifndef OPENPOP_COHERENCE_COLLAPSE_H
#define OPENPOP_COHERENCE_COLLAPSE_H

#include <stdbool.h>

/* False before Linux 6.3, and if the system has turned huge pages off. Only while the job starts. */
bool coherence_collapse_is_available(void);
/* The whole life of a thread of its own. */
_Noreturn void coherence_collapse_serve(void *unused);

#endif
