/* Fault capture through userfaultfd. An access to a tracked page that is absent, or a write to one that is
 * write-protected, raises SIGBUS in the thread that made it; the kernel's own access fails with EFAULT.
 * Each call returns 0 or -errno. Any thread, after os_pages_open. */
#ifndef OPENPOP_OS_PAGES_H
#define OPENPOP_OS_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Takes over an open userfaultfd. */
long os_pages_open(int descriptor, size_t page_size);
/* Returns a new userfaultfd of the kind that needs no privilege, or -errno. */
long os_pages_descriptor(void);

/* The range must be private anonymous memory. */
long os_pages_track(uintptr_t address, size_t size);
/* Fills absent pages. No thread ever sees one half filled. */
long os_pages_install(uintptr_t address, size_t size, const void *data, bool writable);
long os_pages_protect(uintptr_t address, size_t size, bool writable);
long os_pages_drop(uintptr_t address, size_t size);

#endif
