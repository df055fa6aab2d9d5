#include "runtime/settings/overlay.h"

#include "common/base/alloc.h"

#include <stdbool.h>
#include <string.h>
#include <unistd.h>

/* Never freed, because another thread's getenv may still be walking one. */
static struct overlay {
    struct overlay *earlier;
    char *variables[];
} * overlays;

int settings_overlay(const char *assignment, int (*call)(void *), void *argument)
{
    char **original = environ;
    size_t count = 0;
    while (original && original[count])
        count++;
    struct overlay *overlay = base_alloc(1, sizeof *overlay + (count + 2) * sizeof(char *));
    overlay->earlier = overlays;
    overlays = overlay;
    char **extended = overlay->variables;
    extended[0] = (char *)assignment;
    if (count)
        memcpy(extended + 1, original, count * sizeof(char *));

    /* Readers depend on the pointer's value, so the release shows them the array. */
    __atomic_store_n(&environ, extended, __ATOMIC_RELEASE);
    int result = call(argument);
    /* If the program has called setenv meanwhile, `original` may be freed: leave the new array. */
    (void)__atomic_compare_exchange_n(&environ, &extended, original, false, __ATOMIC_RELEASE,
                                      __ATOMIC_RELAXED);
    return result;
}
