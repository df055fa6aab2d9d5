/* A program's own hwloc, of another version than the runtime's. Only the program may call it. */
#include <stdlib.h>

#pragma GCC visibility push(default)
unsigned hwloc_get_api_version(void);
int hwloc_topology_init(void *topology);
void *hwloc_bitmap_alloc(void);
#pragma GCC visibility pop

unsigned hwloc_get_api_version(void)
{
    return 0x10b00;
}

int hwloc_topology_init(void *topology)
{
    (void)topology;
    abort();
}

/* hwloc calls this itself, through its procedure linkage table. */
void *hwloc_bitmap_alloc(void)
{
    abort();
}
