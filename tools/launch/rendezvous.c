#include "tools/launch/rendezvous.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "runtime/settings/settings.h"
#include "tools/command/command.h"
#include "tools/launch/wire.h"

static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
static struct sigaction callers_actions[BASE_COUNT(endings)];
static char *path;
static bool published;

static const char *variable_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

const char *rendezvous_folder(void)
{
    const char *chosen = settings_get()->shared_folder;
    return chosen ? chosen : variable_or("HOME", ".");
}

/* srun's port tells apart the steps of two clusters, and of a job that was queued again. */
static void name_file(void)
{
    if (!path)
        path = command_format("%s/.openpop-%s.%s.%s", rendezvous_folder(), variable_or("SLURM_JOB_ID", ""),
                              variable_or("SLURM_STEP_ID", ""), variable_or("SLURM_SRUN_COMM_PORT", ""));
}

void rendezvous_remove(void)
{
    if (!published)
        return;
    unlink(path);
    published = false;
    for (size_t i = 0; i < BASE_COUNT(endings); i++)
        sigaction(endings[i], &callers_actions[i], NULL);
}

static void remove_and_end(int number)
{
    rendezvous_remove();
    (void)raise(number);
}

static bool is_private(int fd)
{
    struct stat file;
    return fstat(fd, &file) == 0 && file.st_uid == geteuid() && !(file.st_mode & (S_IRWXG | S_IRWXO));
}

void rendezvous_publish(struct address *contact)
{
    name_file();
    published = true;
    (void)atexit(rendezvous_remove);
    for (size_t i = 0; i < BASE_COUNT(endings); i++) {
        sigaction(endings[i], NULL, &callers_actions[i]);
        if (callers_actions[i].sa_handler != SIG_IGN)
            sigaction(endings[i], &(struct sigaction){.sa_handler = remove_and_end}, NULL);
    }
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd >= 0 && !is_private(fd))
        COMMAND_FAIL("files in '%s' are not private: use --shared-folder, or srun --mpi=pmix",
                     rendezvous_folder());
    if (fd < 0 || !wire_send(fd, contact, sizeof *contact) || close(fd) != 0)
        COMMAND_FAIL("cannot write '%s': %s; use --shared-folder, or srun --mpi=pmix", path, strerror(errno));
}

bool rendezvous_fetch(struct address *contact)
{
    name_file();
    /* Opening the folder makes NFS forget that the file was not there. */
    int folder = open(rendezvous_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        close(folder);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool whole = is_private(fd) && wire_receive(fd, contact, sizeof *contact);
    close(fd);
    return whole;
}
