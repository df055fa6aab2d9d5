/* A program that brings its own malloc, on sbrk and a lock of its own, spans nodes like any other. */
#include "support/nodes.h"

#include <stdatomic.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static atomic_flag lock = ATOMIC_FLAG_INIT;
static long blocks;

/* Never reuses memory, so it is all zeros. The size lies before the block. */
static void *allocate(size_t size)
{
    while (atomic_flag_test_and_set(&lock))
        continue;
    size_t *header = sbrk((intptr_t)(size + 31) & ~15);
    blocks++;
    atomic_flag_clear(&lock);
    header[0] = size;
    return header + 2;
}

EXPORT void *malloc(size_t size)
{
    return allocate(size);
}

EXPORT void *calloc(size_t count, size_t size)
{
    return allocate(count * size);
}

EXPORT void *realloc(void *block, size_t size)
{
    size_t old = block ? ((size_t *)block)[-2] : 0;
    return old ? memcpy(allocate(size), block, old < size ? old : size) : allocate(size);
}

EXPORT void free(void *block)
{
    (void)block;
}

static void strings(void)
{
    enum {
        COUNT = 40
    };
    char *texts[COUNT];
    long before = blocks;
#pragma omp parallel for
    for (int i = 0; i < COUNT; i++) {
        CHECK(asprintf(&texts[i], "%5000d", i) == 5000);
        nodes_note();
    }
    CHECK(blocks >= before + COUNT);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(strtol(texts[i], NULL, 10), i);
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct nodes_case cases[] = {{"strings", strings}, {0}};
    return nodes_main(arguments[1], cases);
}
