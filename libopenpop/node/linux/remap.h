/* mremap for a range that the kernel holds as several mappings, which it refuses with EFAULT. No other thread
 * may change mappings meanwhile. */
#ifndef OPENPOP_LINUX_REMAP_H
#define OPENPOP_LINUX_REMAP_H

#include <stddef.h>
#include <stdint.h>

/* The arguments and the result are the system call's. The sizes are whole pages, and not 0. */
long linux_remap_pieces(uintptr_t old, size_t old_size, size_t size, int flags, uintptr_t target,
                        size_t page);

#endif
