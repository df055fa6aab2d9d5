/* Where and when the statistics are written. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/message.h"
#include "runtime/settings/settings.h"
#include "runtime/team/stats_records.h"

bool team_stats_on;

static char *path;
static pid_t owner;

/* Another thread may have held one of the records' locks. */
static void stop_in_child(void)
{
    team_stats_on = false;
}

void team_stats_startup(void)
{
    path = settings_claim_path("OPENPOP_STATS", settings_get()->stats_file);
    if (!path)
        return;
    owner = getpid();
    pthread_atfork(NULL, NULL, stop_in_child);
    team_stats_on = true;
}

static void print_stats(FILE *out, const void *unused)
{
    (void)unused;
    team_stats_print(out);
}

__attribute__((destructor)) static void write_at_exit(void)
{
    if (!team_stats_on || getpid() != owner)
        return;
    struct stat status;
    size_t regions;
    free(team_stats_regions(&regions));
    /* A wrapper, such as a shell, exits after the program that it ran. */
    if (regions == 0 && stat(path, &status) == 0 && (status.st_size > 0 || base_file_is_stream(path)))
        return;
    if (!base_file_write(path, print_stats, NULL))
        base_warn("OPENPOP_STATS: cannot write '%s': %s", path, strerror(errno));
}
