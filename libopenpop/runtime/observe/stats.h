/* The statistics that OPENPOP_STATS asks for. They are counted from events, and written when the program
 * exits. */
#ifndef OPENPOP_OBSERVE_STATS_H
#define OPENPOP_OBSERVE_STATS_H

/* For the library's constructor, after job_find. */
void observe_stats_startup(void);

#endif
