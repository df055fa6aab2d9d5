/* The error directive. */
#include <stdlib.h>
#include <string.h>

#include "common/base/message.h"
#include "runtime/abi/kmp/entry.h"

#define WARNING 1

/* The field after the next semicolon; empty if there is none. */
static const char *next_field(const char *text)
{
    text += strcspn(text, ";");
    return text + (*text == ';');
}

KMP_ENTRY(void, __kmpc_error, const struct kmp_location *location, int32_t severity, const char *message)
{
    const char *file = next_field(location && location->source ? location->source : "");
    const char *line = next_field(next_field(file));
    base_warn("%.*s:%.*s: %s%s", (int)strcspn(file, ";"), file, (int)strcspn(line, ";"), line,
              severity == WARNING ? "" : "fatal error: ", message ? message : "error directive encountered");
    if (severity != WARNING)
        exit(EXIT_FAILURE);
}
