/* OMP_DISPLAY_ENV's report, in libgomp's format or libomp's. Any thread. */
#ifndef OPENPOP_SETTINGS_DISPLAY_H
#define OPENPOP_SETTINGS_DISPLAY_H

#include "runtime/settings/values.h"

/* `shown` is a copy of the settings, into which the caller has put what only the topology knows. */
void settings_display(FILE *out, const struct settings *shown, bool verbose);

#endif
