/* Where and when the statistics are written. */
#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/message.h"
#include "base/span.h"
#include "settings/settings.h"
#include "team/stats_records.h"

bool team_stats_on;

static char path[PATH_MAX];
static pid_t owner;

static void complain(const char *name)
{
    base_warn("OPENPOP_STATS: cannot write '%s': %s", name, strerror(errno));
}

/* The program may change its folder before it exits. */
static bool make_absolute(const char *name)
{
    char folder[PATH_MAX] = "";
    if (name[0] != '/' && !getcwd(folder, sizeof folder))
        return false;
    errno = ENAMETOOLONG;
    return (size_t)snprintf(path, sizeof path, "%s%s%s", folder, folder[0] ? "/" : "", name) < sizeof path;
}

/* Another thread may have held one of the records' locks. */
static void stop_in_child(void)
{
    team_stats_on = false;
}

void team_stats_startup(void)
{
    const char *name = settings_get()->stats_file;
    if (!name)
        return;
    int saved = errno;
    if (make_absolute(name)) {
        owner = getpid();
        pthread_atfork(NULL, NULL, stop_in_child);
        team_stats_on = true;
        /* The file is the job's, and no child is part of that. */
        if (base_span)
            unsetenv("OPENPOP_STATS");
    } else {
        complain(name);
    }
    errno = saved;
}

static bool write_to(const char *name, const char *mode)
{
    FILE *out = fopen(name, mode);
    if (!out)
        return false;
    /* The program's locale may write a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t programs = uselocale(plain);
    team_stats_print(out);
    uselocale(programs);
    if (plain)
        freelocale(plain);
    bool failed = ferror(out);
    return fclose(out) == 0 && !failed;
}

/* Readers see the old file or the whole new one. A symbolic link stays, and its target is replaced. */
static bool replace(const char *name)
{
    char resolved[PATH_MAX];
    const char *target = realpath(name, resolved) ? resolved : name;
    char draft[PATH_MAX + 32];
    (void)snprintf(draft, sizeof draft, "%s.%ld.tmp", target, (long)owner);
    unlink(draft);
    if (write_to(draft, "wxe") && rename(draft, target) == 0)
        return true;
    int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

/* These stand for an open file, such as the program's own output, even if that is a regular one. */
static bool names_a_descriptor(const char *name)
{
    static const char *const prefixes[] = {"/dev/std", "/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

__attribute__((destructor)) static void write_at_exit(void)
{
    if (!team_stats_on || getpid() != owner)
        return;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    bool stream = exists && (!S_ISREG(status.st_mode) || names_a_descriptor(path));
    size_t regions;
    free(team_stats_regions(&regions));
    /* A wrapper, such as a shell, exits after the program that it ran. */
    if (regions == 0 && exists && (stream || status.st_size > 0))
        return;
    /* What the program has printed comes first, and is not written over ours later. */
    if (stream)
        (void)fflush(stdout);
    if (!(stream ? write_to(path, "ae") : replace(path)))
        complain(path);
}
