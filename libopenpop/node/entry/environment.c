#include "node/entry/environment.h"

#include "common/job/launch.h"

#include <string.h>

char *entry_environment_after(char *text, const char *start)
{
    while (*start && *start == *text)
        start++, text++;
    return *start ? NULL : text;
}

char *entry_environment_supervisor(char **environment)
{
    char *value = NULL;
    for (; *environment && !value; environment++)
        value = entry_environment_after(*environment, JOB_LAUNCH_SUPERVISOR_VARIABLE "=");
    return value;
}

static char *end_of_item(char *list)
{
    while (*list && *list != ':')
        list++;
    return list;
}

/* Removes the first item of `list` if it ends in `name`. */
static void drop_first(char *list, const char *name, size_t length)
{
    char *end = end_of_item(list);
    if (!*end || (size_t)(end - list) < length || !entry_environment_after(end - length, name))
        return;
    for (char *rest = end + 1; *list; rest += *rest != '\0')
        *list++ = *rest;
}

/* Returns false if nothing is left. */
static bool drop_our_tunable(char *list)
{
    char *last = list;
    while (*end_of_item(last))
        last = end_of_item(last) + 1;
    if (!entry_environment_after(last, JOB_LAUNCH_TUNABLE))
        return true;
    memset(last - (last > list), 0, sizeof JOB_LAUNCH_TUNABLE - (last == list));
    return last > list;
}

static bool clean(char *entry, bool may_wrap)
{
    char *preloads = entry_environment_after(entry, "LD_PRELOAD="),
         *tunables = entry_environment_after(entry, "GLIBC_TUNABLES=");
    if (preloads && *end_of_item(preloads)) {
        if (may_wrap)
            preloads = end_of_item(preloads) + 1;
        else
            drop_first(preloads, JOB_LAUNCH_CLUSTER_LIBRARY, sizeof JOB_LAUNCH_CLUSTER_LIBRARY - 1);
        drop_first(preloads, JOB_LAUNCH_MALLOC_LIBRARY, sizeof JOB_LAUNCH_MALLOC_LIBRARY - 1);
    }
    return tunables ? drop_our_tunable(tunables) : !entry_environment_after(entry, JOB_LAUNCH_VARIABLE "=");
}

void entry_environment_clean(char **environment)
{
    bool may_wrap = entry_environment_supervisor(environment);
    char **kept = environment;
    for (; *environment; environment++)
        if (clean(*environment, may_wrap))
            *kept++ = *environment;
    while (kept < environment)
        *kept++ = NULL;
}
