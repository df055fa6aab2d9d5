/* own_hwloc LIBRARY before|after: opens mock-hwloc.c's library before or after the runtime has looked at the
 * machine, and prints the number of places. */
#include <dlfcn.h>
#include <omp.h>
#include <stdbool.h>
#include <string.h>

#include "support/check.h"

static void open_own(const char *path)
{
    CHECK(!dlsym(RTLD_DEFAULT, "hwloc_topology_load"));
    CHECK(!dlopen("libhwloc.so.15", RTLD_NOW | RTLD_NOLOAD));
    CHECK(dlopen(path, RTLD_NOW | RTLD_GLOBAL));
    unsigned (*version)(void) = dlsym(RTLD_DEFAULT, "hwloc_get_api_version");
    CHECK_EQUAL(version(), 0x10b00);
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 3);
    bool before = strcmp(argv[2], "before") == 0;
    if (before)
        open_own(argv[1]);
    int places = omp_get_num_places(), threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
    threads++;
    CHECK_EQUAL(threads, 2);
    if (!before)
        open_own(argv[1]);
    printf("%d\n", places);
    return 0;
}
