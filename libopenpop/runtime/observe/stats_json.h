/* The statistics as JSON. The manual promises these fields to users. For the thread that exits. */
#ifndef OPENPOP_OBSERVE_STATS_JSON_H
#define OPENPOP_OBSERVE_STATS_JSON_H

#include <stdio.h>

/* A base_file_printer. */
void observe_stats_print(FILE *out, const void *unused);

#endif
