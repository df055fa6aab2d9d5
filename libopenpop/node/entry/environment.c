#include "node/entry/environment.h"

#include "common/freestanding/text.h"
#include "common/job/launch.h"

#include <elf.h>
#include <string.h>

#define LEAST_PAGE_SIZE 4096

static char *after(char *text, const char *start)
{
    return (char *)freestanding_text_after(text, start);
}

static char *find(char **environment, const char *start)
{
    char *value = NULL;
    for (; *environment && !value; environment++)
        value = after(*environment, start);
    return value;
}

int entry_environment_take_job(char **environment)
{
    char *value = find(environment, JOB_LAUNCH_VARIABLE "=");
    if (!value || !*value)
        return -1;
    const char *end = value;
    uint64_t descriptor = freestanding_text_number(&end, 10);
    memset(value, 0, (size_t)(end - value));
    return descriptor < INT32_MAX ? (int)descriptor : INT32_MAX;
}

size_t entry_environment_page_size(char **environment)
{
    while (*environment++) {
    }
    for (const Elf64_auxv_t *entry = (const void *)environment; entry->a_type != AT_NULL; entry++)
        if (entry->a_type == AT_PAGESZ)
            return entry->a_un.a_val;
    return LEAST_PAGE_SIZE;
}

char *entry_environment_supervisor(char **environment)
{
    return find(environment, JOB_LAUNCH_SUPERVISOR_VARIABLE "=");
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
    if (!*end || (size_t)(end - list) < length || !after(end - length, name))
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
    if (!after(last, JOB_LAUNCH_TUNABLE))
        return true;
    memset(last - (last > list), 0, sizeof JOB_LAUNCH_TUNABLE - (last == list));
    return last > list;
}

static bool clean(char *entry, bool may_wrap)
{
    char *preloads = after(entry, "LD_PRELOAD="), *tunables = after(entry, "GLIBC_TUNABLES=");
    if (preloads && *end_of_item(preloads)) {
        if (may_wrap)
            preloads = end_of_item(preloads) + 1;
        else
            drop_first(preloads, JOB_LAUNCH_NODE_LIBRARY, sizeof JOB_LAUNCH_NODE_LIBRARY - 1);
        drop_first(preloads, JOB_LAUNCH_MALLOC_LIBRARY, sizeof JOB_LAUNCH_MALLOC_LIBRARY - 1);
    }
    return tunables ? drop_our_tunable(tunables) : !after(entry, JOB_LAUNCH_VARIABLE "=");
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
