/* The syntax of affinity formats, such as "thread %0.3n on %{host}". Pure; any thread. */
#ifndef OPENPOP_SETTINGS_FORMAT_H
#define OPENPOP_SETTINGS_FORMAT_H

#include <stdbool.h>

#define SETTINGS_MAX_FIELD_WIDTH 1000000

struct settings_field {
    char type; /* its one-letter name, or '%' for %% */
    bool right_aligned;
    bool zero_padded;
    int width;
};

/* Reads the field whose percent sign lies just before `*at`, and moves past it. False if it is malformed.
 * If `lenient`, a width may begin with a zero, as libomp allows. */
bool settings_format_field(const char **at, struct settings_field *field, bool lenient);

#endif
