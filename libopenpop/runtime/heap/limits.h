/* Constants that the heap and its callers share. */
#ifndef OPENPOP_HEAP_LIMITS_H
#define OPENPOP_HEAP_LIMITS_H

#include <stdint.h>

#define HEAP_ALIGNMENT 16
#define HEAP_MAX_DOMAINS 1024
/* Beyond any address space, and low enough that sums do not overflow. */
#define HEAP_MAX_SIZE (SIZE_MAX / 4)

#endif
