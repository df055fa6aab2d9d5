/* Fault capture, by userfaultfd or else by mprotect. An access to a tracked page that is absent, or a write
 * to one that is not writable, raises a signal in the thread that made it; the kernel's own access fails.
 *
 * `protection` is always the one that the program gave the range, which is private anonymous memory.
 * Each call returns 0 or -errno. Several threads may work on different pages at once. */
#ifndef OPENPOP_LINUX_PAGES_H
#define OPENPOP_LINUX_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LINUX_HUGE_PAGE ((size_t)2 << 20)

struct linux_range {
    uintptr_t start;
    size_t size;
    int protection;
};

struct linux_pages {
    /* The signal and its si_code. */
    int signal, code;
    /* The kernel's protection stands for the pages' state. So after `track`, and after an mprotect, all pages
     * count as absent until `protect` has been called for them. */
    bool uses_protection;

    /* Returns a new descriptor for `open`, or -errno. */
    long (*descriptor)(void);
    long (*open)(int descriptor, size_t page_size);
    long (*track)(struct linux_range range);
    /* Absent pages then read as zeros, and the others can be written. */
    long (*untrack)(struct linux_range range);
    /* Fills absent pages with `data`, or NULL for zeros. No thread ever sees one half filled. */
    long (*install)(struct linux_range range, const void *data, bool writable);
    /* The same with zeros that take no memory until they are written. Meanwhile a write may raise SIGSEGV. */
    long (*clear)(struct linux_range range, bool writable);
    long (*protect)(struct linux_range range, bool writable);
    /* Makes pages absent, and gives their memory back. */
    long (*drop)(struct linux_range range);
};

extern const struct linux_pages linux_pages_userfaultfd, linux_pages_mprotect;

#endif
