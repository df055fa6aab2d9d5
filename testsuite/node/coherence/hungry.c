/* hungry reserve MIB: allocates that much.
 * hungry NODES MIB [STEP]: a thread on each of those nodes, which have one digit each, also writes to every
 * page of it, or once in STEP MiB. */
#include "support/nodes.h"

enum {
    NO_MEMORY = 3
};

int main(int count, char **arguments)
{
    CHECK(count == 3 || count == 4);
    size_t size = strtoul(arguments[2], NULL, 10) << 20;
    char *volatile block = malloc(size);
    if (!block) {
        CHECK(fputs("no memory\n", stderr) >= 0);
        return NO_MEMORY;
    }
    if (strcmp(arguments[1], "reserve") != 0) {
        size_t step = count == 4 ? strtoul(arguments[3], NULL, 10) << 20 : 4096, fillers = 0;
#pragma omp parallel num_threads(openpop_get_num_nodes()) reduction(+ : fillers)
        if (strchr(arguments[1], '0' + openpop_get_node_num())) {
            for (size_t i = 0; i < size; i += step)
                block[i] = 1;
            fillers++;
        }
        CHECK_EQUAL(fillers, strlen(arguments[1]));
    }
    free(block);
    return 0;
}
