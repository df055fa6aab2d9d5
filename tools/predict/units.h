/* Reads times, sizes and bandwidths as people write them. Pure; any thread. */
#ifndef OPENPOP_PREDICT_UNITS_H
#define OPENPOP_PREDICT_UNITS_H

#include <stdbool.h>

/* Such as 10us, 10 µs or 0.5ms. Only 0 needs no unit. */
bool predict_units_time(const char *text, double *ns);
/* Such as 256KiB or 1Mbit. A small b is a bit, and a capital one a byte. */
bool predict_units_size(const char *text, double *bytes);
/* Such as 100Gbit, 100Gb/s, 100Gbps or 12.5GB/s. */
bool predict_units_bandwidth(const char *text, double *bytes_per_second);

#endif
