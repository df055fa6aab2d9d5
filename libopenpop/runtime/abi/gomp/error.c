/* The error directive. Its message is the program's output, not ours, so it keeps libgomp's wording. */
#include "runtime/abi/gomp/entry.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* `message` may be NULL. C passes SIZE_MAX as the length. */
static void print(const char *severity, const char *message, size_t length)
{
    (void)fprintf(stderr, "\nlibgomp: %serror directive encountered%s%.*s\n", severity, message ? ": " : "",
                  length > INT_MAX ? -1 : (int)length, message ? message : "");
}

GOMP_ENTRY(void, GOMP_warning, const char *message, size_t length)
{
    print("", message, length);
}

GOMP_ENTRY(void, GOMP_error, const char *message, size_t length)
{
    print("fatal error: ", message, length);
    exit(EXIT_FAILURE);
}
