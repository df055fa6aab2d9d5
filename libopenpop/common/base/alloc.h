/* Allocation for cold data, from the process's malloc. Running out ends the process with a message.
 * Any thread. Release with free(). */
#ifndef OPENPOP_BASE_ALLOC_H
#define OPENPOP_BASE_ALLOC_H

#include <stddef.h>

/* Zeroed. */
void *base_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *base_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
char *base_copy_string(const char *text) __attribute__((returns_nonnull));

#endif
