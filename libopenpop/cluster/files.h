/* What the program does to files and devices, where that concerns its memory. At home.
 *
 * A private mapping shows later writes to its file, in the pages that the program has not written. So after
 * such a write the mapping becomes local again, and the other nodes fetch it anew. */
#ifndef OPENPOP_CLUSTER_FILES_H
#define OPENPOP_CLUSTER_FILES_H

#include "cluster/thread.h"

void cluster_files_open(void);

/* After every system call. */
void cluster_files_after_call(struct cluster_thread *thread, long number,
                              const long arguments[OS_RAW_ARGUMENTS], long result);

/* The `file` of a struct dsm_mapping; 0 unless it is a regular file. */
uint32_t cluster_files_identify(int descriptor);
/* Inside dsm_space_begin, for a new private mapping. False if other processes' writes could not be seen. */
bool cluster_files_watch(int descriptor, uint32_t file);
/* The same for a MAP_SHARED one. */
void cluster_files_map_shared(int descriptor, uint32_t file);

#endif
