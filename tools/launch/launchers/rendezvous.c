#include "tools/launch/launchers/rendezvous.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/settings/settings.h"
#include "tools/command/command.h"
#include "tools/command/message.h"
#include "tools/command/process.h"

static char *path;
static bool published;

static const char *variable_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

const char *launcher_rendezvous_folder(void)
{
    const char *chosen = settings_get()->shared_folder;
    return chosen ? chosen : variable_or("HOME", ".");
}

/* srun's port tells apart the steps of two clusters, and of a job that was queued again. */
static void name_file(void)
{
    if (!path)
        path = command_format("%s/.openpop-%s.%s.%s", launcher_rendezvous_folder(),
                              variable_or("SLURM_JOB_ID", ""), variable_or("SLURM_STEP_ID", ""),
                              variable_or("SLURM_SRUN_COMM_PORT", ""));
}

void launcher_rendezvous_remove(void)
{
    if (!published)
        return;
    unlink(path);
    published = false;
    command_catch_termination(SIG_DFL);
}

static void remove_and_end(int number)
{
    launcher_rendezvous_remove();
    (void)raise(number);
}

static bool is_private(int fd)
{
    struct stat file;
    return fstat(fd, &file) == 0 && file.st_uid == geteuid() && !(file.st_mode & (S_IRWXG | S_IRWXO));
}

void launcher_rendezvous_publish(struct bootstrap_address *address)
{
    name_file();
    published = true;
    (void)atexit(launcher_rendezvous_remove);
    command_catch_termination(remove_and_end);
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd >= 0 && !is_private(fd))
        COMMAND_FAIL("files in '%s' are not private: use --shared-folder, or srun --mpi=pmix",
                     launcher_rendezvous_folder());
    if (fd < 0 || !command_send(fd, address, sizeof *address) || close(fd) != 0)
        COMMAND_FAIL("cannot write '%s': %s; use --shared-folder, or srun --mpi=pmix", path, strerror(errno));
}

bool launcher_rendezvous_fetch(struct bootstrap_address *address)
{
    name_file();
    /* Opening the folder makes NFS forget that the file was not there. */
    int folder = open(launcher_rendezvous_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        close(folder);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool whole = is_private(fd) && command_receive(fd, address, sizeof *address);
    close(fd);
    return whole;
}
