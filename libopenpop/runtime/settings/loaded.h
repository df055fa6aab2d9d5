/* Which OpenMP runtimes the loaded modules were linked against, or have opened. Any thread, also while
 * another is in dlopen.
 */
#ifndef OPENPOP_SETTINGS_LOADED_H
#define OPENPOP_SETTINGS_LOADED_H

#include <stdbool.h>

struct settings_linked {
    bool libgomp;      /* under any name, such as that of a wheel's own copy */
    bool libomp;       /* or Intel's libiomp5 */
    bool libgomp_copy; /* such a copy is loaded, and acts on the settings too */
    bool libomp_first; /* libomp comes first, so the loader would have bound GCC's calls to it too */
};

struct settings_linked settings_linked(void);

/* A number that grows whenever a module is loaded. */
unsigned long long settings_loads(void);

/* The path of a loaded module whose file name begins with `prefix`, or NULL. Release with free(). */
char *settings_loaded_path(const char *prefix);

#endif
