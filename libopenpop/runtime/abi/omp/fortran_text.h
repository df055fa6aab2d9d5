/* A Fortran function returns a pointer to text through two hidden first arguments. Any thread. */
#ifndef OPENPOP_ABI_OMP_FORTRAN_TEXT_H
#define OPENPOP_ABI_OMP_FORTRAN_TEXT_H

#include <string.h>

/* `text` may be NULL. */
static inline void abi_return_text(const char **result, size_t *length, const char *text)
{
    *result = text;
    *length = text ? strlen(text) : 0;
}

#endif
