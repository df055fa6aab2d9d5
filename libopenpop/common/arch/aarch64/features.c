#include "common/arch/features.h"

#ifdef __aarch64__

#include <stddef.h>
#include <sys/auxv.h>

struct arch_features arch_features_here(void)
{
    return (struct arch_features){.instructions = getauxval(AT_HWCAP)};
}

const char *arch_features_difference(struct arch_features own, struct arch_features origin)
{
    return origin.instructions & ~own.instructions ? "its CPUs lack features that the origin's have" : NULL;
}

#endif
