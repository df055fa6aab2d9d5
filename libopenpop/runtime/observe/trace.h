/* The trace that OPENPOP_TRACE asks for. It turns events into records, and decides which process writes the
 * file. */
#ifndef OPENPOP_OBSERVE_TRACE_H
#define OPENPOP_OBSERVE_TRACE_H

/* For the library's constructor, after job_find. */
void observe_trace_startup(void);

#endif
