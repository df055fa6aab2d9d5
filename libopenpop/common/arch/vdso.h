/* The kernel's vDSO, through which libc reads clocks without a system call. One thread at a time. */
#ifndef OPENPOP_ARCH_VDSO_H
#define OPENPOP_ARCH_VDSO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Sets `offset` to that of the function `name`, or to 0. False if the image is malformed. */
bool arch_vdso_find(const void *image, size_t size, const char *name, uint64_t *offset);
/* Makes the function `name` in a writable copy of a vDSO jump to `target`, if there is such a function. The
 * jump is one instruction, so a thread is either at the entry or out of the vDSO. False if the image is
 * malformed. */
bool arch_vdso_redirect(void *image, size_t size, const char *name, void (*target)(void));

#endif
