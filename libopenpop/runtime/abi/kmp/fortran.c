/* The Fortran forms of the kmp_* routines that take a number, which comes by reference. renamed.ld has the
 * others. */
#include <stdlib.h>
#include <string.h>

#include "runtime/abi/kmp/entry.h"

#define ONE(type, name, parameter_type)                                                                      \
    type name(parameter_type);                                                                               \
    KMP_ENTRY(type, name##_, __typeof__(parameter_type) const *value)                                        \
    {                                                                                                        \
        return name(*value);                                                                                 \
    }

#define SETTER(name, parameter_type)                                                                         \
    void name(parameter_type);                                                                               \
    KMP_ENTRY(void, name##_, __typeof__(parameter_type) const *value)                                        \
    {                                                                                                        \
        name(*value);                                                                                        \
    }

#define TWO(name, first_type)                                                                                \
    void *name(first_type, size_t);                                                                          \
    KMP_ENTRY(void *, name##_, __typeof__(first_type) const *first, const size_t *second)                    \
    {                                                                                                        \
        return name(*first, *second);                                                                        \
    }

#define ON_MASK(name)                                                                                        \
    int name(int, void *);                                                                                   \
    KMP_ENTRY(int, name##_, const int *cpu, void *mask)                                                      \
    {                                                                                                        \
        return name(*cpu, mask);                                                                             \
    }

SETTER(kmp_set_stacksize, int)
SETTER(kmp_set_stacksize_s, size_t)
SETTER(kmp_set_blocktime, int)
SETTER(kmp_set_library, int)
SETTER(kmp_set_disp_num_buffers, int)
SETTER(kmp_free, void *)
ONE(void *, kmp_malloc, size_t)
TWO(kmp_aligned_malloc, size_t)
TWO(kmp_calloc, size_t)
TWO(kmp_realloc, void *)
ON_MASK(kmp_get_affinity_mask_proc)
ON_MASK(kmp_set_affinity_mask_proc)
ON_MASK(kmp_unset_affinity_mask_proc)

void kmp_set_defaults(const char *assignments);

KMP_ENTRY(void, kmp_set_defaults_, const char *assignments, int length)
{
    char *copy = strndup(assignments, (size_t)length);
    kmp_set_defaults(copy);
    free(copy);
}
