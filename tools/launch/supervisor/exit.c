#include "tools/launch/supervisor/exit.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "tools/command/command.h"

#define NODE_WORD "node "

static char hosts[JOB_MAX_NODES][COMMAND_HOST_SIZE];

struct supervisor_exit supervisor_exit_failure(bool secondary, const char *format, ...)
{
    struct supervisor_exit end = {.status = W_EXITCODE(COMMAND_FAILED, 0), .message.is_secondary = secondary};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(end.message.text, sizeof end.message.text, format, arguments);
    va_end(arguments);
    return end;
}

enum supervisor_exit_rank supervisor_exit_rank(const struct supervisor_exit *end)
{
    if (*end->message.text)
        return end->message.is_secondary ? SUPERVISOR_EXIT_SECONDARY : SUPERVISOR_EXIT_CAUSE;
    if (WIFSIGNALED(end->status))
        return SUPERVISOR_EXIT_CAUSE;
    /* A node exits with 0 when the origin lets it go, as when the program executes another. */
    return end->status ? SUPERVISOR_EXIT_STATUS_ONLY : SUPERVISOR_EXIT_NO_FAILURE;
}

void supervisor_set_host(unsigned node, const char *host)
{
    (void)snprintf(hosts[node], sizeof hosts[node], "%s", host);
}

/* Steps past the next "node N" and returns N; or to the end, and returns -1. */
static long next_node(const char **text)
{
    for (const char *word; (word = strstr(*text, NODE_WORD));) {
        *text = word + strlen(NODE_WORD);
        if (isdigit((unsigned char)**text)) {
            char *end;
            long node = strtol(*text, &end, 10);
            *text = end;
            return node;
        }
    }
    *text += strlen(*text);
    return -1;
}

const char *supervisor_with_hosts(const char *text)
{
    static char named[2048];
    size_t length = 0;
    *named = '\0';
    while (*text && length < sizeof named) {
        const char *part = text;
        long node = next_node(&text);
        bool known = node >= 0 && node < JOB_MAX_NODES && *hosts[node] && strncmp(text, " (", 2) != 0;
        length += (size_t)snprintf(named + length, sizeof named - length, "%.*s%s%s%s", (int)(text - part),
                                   part, known ? " (" : "", known ? hosts[node] : "", known ? ")" : "");
    }
    return named;
}

static bool names_node(const char *text, unsigned node)
{
    while (*text) {
        if (next_node(&text) == node)
            return true;
    }
    return false;
}

void supervisor_exit_report(unsigned node, const struct supervisor_exit *end)
{
    const char *message = end->message.text;
    int status = end->status;
    char *text;
    if (*message && (node == 0 || names_node(message, node)))
        text = command_format("%s", message);
    else if (*message)
        text = command_format("node %u: %s", node, message);
    else if (WIFSIGNALED(status))
        text = command_format("node %u died of signal %d (%s); ending the job", node, WTERMSIG(status),
                              strsignal(WTERMSIG(status)));
    else
        text = command_format("node %u ended with status %d; ending the job", node, WEXITSTATUS(status));
    base_warn("%s", supervisor_with_hosts(text));
    free(text);
}
