/* The internal control variables that each task copies from its parent. The struct has no padding, so
 * memcmp compares two. Any thread. */
#ifndef OPENPOP_SETTINGS_ICV_H
#define OPENPOP_SETTINGS_ICV_H

#include "runtime/settings/values.h"

struct settings_icvs {
    uintptr_t default_allocator; /* an omp_allocator_handle_t; 0: the one that OMP_ALLOCATOR describes */
    struct settings_schedule schedule;
    uint32_t nthreads; /* 0: the default team size */
    uint32_t thread_limit;
    int32_t default_device;
    uint16_t max_active_levels; /* saturates at UINT16_MAX */
    uint8_t bind;               /* enum settings_bind */
    bool dynamic;
};

/* The ICVs of a thread's initial task. Completes the settings. Call job_find first, because a job changes the
 * default schedule. */
struct settings_icvs settings_initial_icvs(void);

/* Turns a parent's ICVs into those of the implicit tasks of its region at `level` (1 is the outermost):
 * takes that level's entries from the lists in OMP_NUM_THREADS and OMP_PROC_BIND. */
void settings_icvs_descend(struct settings_icvs *icvs, unsigned level);

/* Applies a thread_limit clause; 0 stands for none. */
static inline void settings_icvs_limit_threads(struct settings_icvs *icvs, unsigned limit)
{
    if (limit)
        icvs->thread_limit = limit < SETTINGS_NO_THREAD_LIMIT ? limit : SETTINGS_NO_THREAD_LIMIT;
}

/* The two ICVs of teams constructs, which the whole process shares. 0 if unset. */
int settings_num_teams(void);
int settings_teams_thread_limit(void);
/* A negative number changes nothing. */
void settings_set_num_teams(int count);
void settings_set_teams_thread_limit(int limit);

#endif
