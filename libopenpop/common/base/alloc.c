#include "common/base/alloc.h"

#include "common/base/message.h"

#include <stdlib.h>
#include <string.h>

static void *checked(void *block, size_t count, size_t size)
{
    if (!block)
        base_fatal("out of memory: cannot allocate %zu items of %zu bytes", count, size);
    return block;
}

void *base_alloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1), count, size);
}

void *base_resize(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, count ? count : 1, size ? size : 1), count, size);
}

char *base_copy_string(const char *text)
{
    return checked(strdup(text), strlen(text) + 1, 1);
}
