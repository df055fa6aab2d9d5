/* Prints the CPU quota that the files under a folder describe. */
#include "topo/quota.h"

#include <stdio.h>

int main(int count, char **arguments)
{
    unsigned quota = topo_quota_cpus(count > 1 ? arguments[1] : "");
    return (quota == TOPO_NO_QUOTA ? puts("none") : printf("%u\n", quota)) < 0;
}
