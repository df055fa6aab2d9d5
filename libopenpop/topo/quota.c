#include "topo/quota.h"

#include "base/compiler.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The group that controls the CPU. Version 1 has it if it is mounted there. */
struct group {
    int version; /* 0: none */
    char path[PATH_MAX];
};

static FILE *open_file(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path ? fopen(path, "re") : NULL;
}

static bool lists_cpu(char *names)
{
    for (const char *name; (name = strsep(&names, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* Lines are "id:controllers:path". */
static void find_group(const char *root, struct group *group)
{
    FILE *file = open_file(root, "proc/self/cgroup");
    if (!file)
        return;
    char *line = NULL;
    for (size_t room = 0; group->version != 1 && getline(&line, &room, file) > 0;) {
        char *rest = line;
        (void)strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (!rest)
            continue;
        bool unified = !*controllers;
        if (unified || lists_cpu(controllers)) {
            group->version = unified ? 2 : 1;
            (void)snprintf(group->path, sizeof group->path, "%s", strsep(&rest, "\n"));
        }
    }
    free(line);
    (void)fclose(file);
}

/* Leaves alone the numbers that the file lacks. "max" reads as 0. */
static void read_numbers(const char *folder, const char *name, long long *numbers, unsigned count)
{
    FILE *file = open_file(folder, name);
    if (!file)
        return;
    char word[32];
    for (unsigned i = 0; i < count && fscanf(file, "%31s", word) == 1; i++)
        numbers[i] = strtoll(word, NULL, 10);
    (void)fclose(file);
}

static unsigned folder_quota(const char *folder, int version)
{
    long long numbers[2] = {0, 0};
    read_numbers(folder, version == 2 ? "cpu.max" : "cpu.cfs_quota_us", numbers, version == 2 ? 2 : 1);
    if (version == 1 && numbers[0] > 0)
        read_numbers(folder, "cpu.cfs_period_us", &numbers[1], 1);
    long long quota = numbers[0];
    long long period = numbers[1];
    return quota > 0 && period > 0 ? (unsigned)BASE_MIN((quota - 1) / period + 1, TOPO_NO_QUOTA)
                                   : TOPO_NO_QUOTA;
}

/* mountinfo writes blanks and backslashes as \040 and the like. */
static void unescape(char *text)
{
    char *to = text;
    while (*text) {
        bool escaped = text[0] == '\\' && strspn(text + 1, "01234567") >= 3;
        *to++ = (char)(escaped ? (text[1] - '0') * 64 + (text[2] - '0') * 8 + (text[3] - '0') : text[0]);
        text += escaped ? 4 : 1;
    }
    *to = '\0';
}

/* A mount at `point` shows the groups from `top` down. */
static unsigned mount_quota(const char *root, const char *top, const char *point, const struct group *group)
{
    size_t hidden = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(group->path, top, hidden) != 0)
        return TOPO_NO_QUOTA;
    const char *below = strcmp(group->path, "/") == 0 ? "" : group->path + hidden;
    char folder[PATH_MAX];
    if ((*below && *below != '/') ||
        snprintf(folder, sizeof folder, "%s%s%s", root, point, below) >= (int)sizeof folder)
        return TOPO_NO_QUOTA;
    unsigned tightest = TOPO_NO_QUOTA;
    for (char *under_mount = folder + strlen(root) + strlen(point);;) {
        unsigned quota = folder_quota(folder, group->version);
        tightest = BASE_MIN(tightest, quota);
        char *slash = strrchr(under_mount, '/');
        if (!slash)
            return tightest;
        *slash = '\0';
    }
}

/* Lines are "id parent device top point options... - type source options". */
static unsigned line_quota(const char *root, char *line, const struct group *group)
{
    const char *marker = group->version == 2 ? " - cgroup2 " : " - cgroup ";
    char *tail = strstr(line, marker);
    if (!tail)
        return TOPO_NO_QUOTA;
    char *options = strrchr(tail, ' ') + 1;
    if (group->version == 1 && !lists_cpu(strsep(&options, "\n")))
        return TOPO_NO_QUOTA;
    for (int i = 0; i < 3; i++)
        (void)strsep(&line, " ");
    char *top = strsep(&line, " ");
    char *point = strsep(&line, " ");
    if (!top || !point)
        return TOPO_NO_QUOTA;
    unescape(top);
    unescape(point);
    return mount_quota(root, top, point, group);
}

unsigned topo_quota_cpus(const char *root)
{
    int saved = errno;
    unsigned tightest = TOPO_NO_QUOTA;
    struct group group = {0};
    find_group(root, &group);
    FILE *mounts = group.version ? open_file(root, "proc/self/mountinfo") : NULL;
    if (mounts) {
        char *line = NULL;
        for (size_t room = 0; getline(&line, &room, mounts) > 0;) {
            unsigned quota = line_quota(root, line, &group);
            tightest = BASE_MIN(tightest, quota);
        }
        free(line);
        (void)fclose(mounts);
    }
    errno = saved;
    return tightest;
}
