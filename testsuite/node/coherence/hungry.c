/* hungry reserve MIB: allocates that much. hungry NODE MIB: a thread on that node also fills it. */
#include "support/nodes.h"

enum {
    NO_MEMORY = 3
};

int main(int count, char **arguments)
{
    CHECK_EQUAL(count, 3);
    size_t size = strtoul(arguments[2], NULL, 10) << 20;
    char *volatile block = malloc(size);
    if (!block) {
        CHECK(fputs("no memory\n", stderr) >= 0);
        return NO_MEMORY;
    }
    if (strcmp(arguments[1], "reserve") != 0) {
        int node = (int)strtol(arguments[1], NULL, 10), fillers = 0;
#pragma omp parallel num_threads(openpop_get_num_nodes()) reduction(+ : fillers)
        if (openpop_get_node_num() == node) {
            memset(block, 1, size);
            fillers++;
        }
        CHECK_EQUAL(fillers, 1);
    }
    free(block);
    return 0;
}
