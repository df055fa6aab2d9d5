#include "runtime/topo/quota.h"

#include "common/base/compiler.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The process's control group for one controller. Version 1 wins if the controller is mounted there. */
struct group {
    const char *controller;
    /* Called for the group's folder and then for its ancestors'. */
    void (*visit)(const char *folder, int version, void *found);
    void *found;
    int version; /* 0: none */
    char path[PATH_MAX];
};

static FILE *open_file(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path ? fopen(path, "rec") : NULL;
}

static bool lists_controller(char *names, const struct group *group)
{
    for (const char *name; (name = strsep(&names, ","));)
        if (strcmp(name, group->controller) == 0)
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
        if (unified || lists_controller(controllers, group)) {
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

static void visit_cpu(const char *folder, int version, void *found)
{
    unsigned *tightest = found;
    long long numbers[2] = {0, 0};
    read_numbers(folder, version == 2 ? "cpu.max" : "cpu.cfs_quota_us", numbers, version == 2 ? 2 : 1);
    if (version == 1 && numbers[0] > 0)
        read_numbers(folder, "cpu.cfs_period_us", &numbers[1], 1);
    long long quota = numbers[0];
    long long period = numbers[1];
    if (quota > 0 && period > 0)
        *tightest = (unsigned)BASE_MIN((quota - 1) / period + 1, *tightest);
}

/* From a file of lines "name number"; -1 if it has none. */
static long long read_kills(const char *folder, const char *name)
{
    static const char key[] = "oom_kill ";
    long long kills = -1;
    FILE *file = open_file(folder, name);
    if (!file)
        return kills;
    for (char line[128]; kills < 0 && fgets(line, sizeof line, file);)
        if (strncmp(line, key, strlen(key)) == 0)
            kills = strtoll(line + strlen(key), NULL, 10);
    (void)fclose(file);
    return kills;
}

static void visit_memory(const char *folder, int version, void *found)
{
    struct topo_quota_memory *memory = found;
    if (memory->kills < 0)
        memory->kills = read_kills(folder, version == 2 ? "memory.events" : "memory.oom_control");
    long long limit = 0;
    read_numbers(folder, version == 2 ? "memory.max" : "memory.limit_in_bytes", &limit, 1);
    /* Version 1 spells "none" as a number just below the largest. */
    if (limit > 0 && limit < LLONG_MAX / 2 && (!memory->limit || limit < memory->limit))
        memory->limit = limit;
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
static void visit_mount(const char *root, const char *top, const char *point, const struct group *group)
{
    size_t hidden = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(group->path, top, hidden) != 0)
        return;
    const char *below = strcmp(group->path, "/") == 0 ? "" : group->path + hidden;
    char folder[PATH_MAX];
    if ((*below && *below != '/') ||
        snprintf(folder, sizeof folder, "%s%s%s", root, point, below) >= (int)sizeof folder)
        return;
    for (char *under_mount = folder + strlen(root) + strlen(point);;) {
        group->visit(folder, group->version, group->found);
        char *slash = strrchr(under_mount, '/');
        if (!slash)
            return;
        *slash = '\0';
    }
}

/* Lines are "id parent device top point options... - type source options". */
static void visit_line(const char *root, char *line, const struct group *group)
{
    const char *marker = group->version == 2 ? " - cgroup2 " : " - cgroup ";
    char *tail = strstr(line, marker);
    if (!tail)
        return;
    char *options = strrchr(tail, ' ') + 1;
    if (group->version == 1 && !lists_controller(strsep(&options, "\n"), group))
        return;
    for (int i = 0; i < 3; i++)
        (void)strsep(&line, " ");
    char *top = strsep(&line, " ");
    char *point = strsep(&line, " ");
    if (!top || !point)
        return;
    unescape(top);
    unescape(point);
    visit_mount(root, top, point, group);
}

static void visit_groups(const char *root, struct group *group)
{
    int saved = errno;
    find_group(root, group);
    FILE *mounts = group->version ? open_file(root, "proc/self/mountinfo") : NULL;
    if (mounts) {
        char *line = NULL;
        for (size_t room = 0; getline(&line, &room, mounts) > 0;)
            visit_line(root, line, group);
        free(line);
        (void)fclose(mounts);
    }
    errno = saved;
}

unsigned topo_quota_cpus(const char *root)
{
    unsigned tightest = TOPO_NO_QUOTA;
    visit_groups(root, &(struct group){.controller = "cpu", .visit = visit_cpu, .found = &tightest});
    return tightest;
}

struct topo_quota_memory topo_quota_memory(const char *root)
{
    struct topo_quota_memory memory = {.kills = -1};
    visit_groups(root, &(struct group){.controller = "memory", .visit = visit_memory, .found = &memory});
    if (memory.kills < 0)
        memory.kills = read_kills(root, "proc/vmstat");
    return memory;
}
