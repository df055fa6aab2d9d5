/* Prints the CPU quota, or with a second argument the memory limit and kills, that the files under a folder
 * describe. */
#include "runtime/topo/quota.h"

#include <stdio.h>

int main(int count, char **arguments)
{
    if (count > 2) {
        struct topo_quota_memory memory = topo_quota_memory(arguments[1]);
        return printf("%lld %lld\n", memory.limit, memory.kills) < 0;
    }
    unsigned quota = topo_quota_cpus(count > 1 ? arguments[1] : "");
    return (quota == TOPO_NO_QUOTA ? puts("none") : printf("%u\n", quota)) < 0;
}
