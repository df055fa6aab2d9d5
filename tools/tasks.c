#include "tasks.h"

#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "dropbox.h"
#include "member.h"
#include "origin.h"
#include "pmix.h"

#define RETRY_US 20000

struct tasks {
    unsigned rank;
    unsigned count;
    bool by_pmix;
    bool by_slurm;
};

static char *no_origin;

/* 0 if it is not set. */
static unsigned number_in(const char *variable)
{
    const char *text = getenv(variable);
    if (!text || !*text)
        return 0;
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    if (*end || number > INT_MAX)
        COMMAND_FAIL("%s cannot be '%s': the launcher should have set a whole number", variable, text);
    return (unsigned)number;
}

/* Under mpirun, Slurm's variables describe mpirun's own helpers. A batch script has no step. */
static struct tasks find_tasks(void)
{
    struct tasks tasks = {.count = number_in("OMPI_COMM_WORLD_SIZE")};
    if (!tasks.count && getenv("MPI_LOCALNRANKS") && number_in("PMI_SIZE") > 1)
        COMMAND_FAIL(
            "this mpirun offers no PMIx: use Open MPI's, srun or --hosts; or -n 1 for a runtime a rank");
    if (!tasks.count) {
        tasks.count = number_in("SLURM_STEP_NUM_TASKS");
        tasks.by_slurm = tasks.count > 0;
    }
    tasks.by_pmix = getenv("PMIX_RANK");
    tasks.rank = number_in(tasks.by_pmix ? "PMIX_RANK" : "SLURM_PROCID");
    if (tasks.count == 1 || (!tasks.count && !tasks.by_pmix))
        return tasks;
    const char *obstacle = tasks.by_pmix ? pmix_open() : "the launcher offers none";
    if (obstacle && !tasks.by_slurm)
        COMMAND_FAIL("%s cannot use PMIx: %s", contact_host_name(), obstacle);
    tasks.by_pmix = !obstacle;
    if (tasks.by_pmix)
        tasks.count = pmix_task_count();
    if (tasks.by_pmix && tasks.count == 1)
        pmix_close();
    return tasks;
}

static void give_up(int number)
{
    (void)number;
    ssize_t written = write(STDERR_FILENO, no_origin, strlen(no_origin));
    (void)written;
    _exit(COMMAND_FAILED);
}

/* By an alarm, since PMIx may wait for ever. Node 1 alone speaks, before the launcher hears of any failure.
 */
static void await_contact(const struct tasks *tasks, unsigned timeout_s, struct contact *contact)
{
    no_origin = "";
    if (tasks->rank == 1 && tasks->by_pmix)
        no_origin = command_format("openpop: node 0 did not arrive (--join-timeout is %u s)\n", timeout_s);
    else if (tasks->rank == 1)
        no_origin = command_format("openpop: node 0 did not arrive (--join-timeout is %u s), or %s does not "
                                   "share '%s' with it: use --shared-folder, or srun --mpi=pmix\n",
                                   timeout_s, contact_host_name(), dropbox_folder());
    struct sigaction callers_action;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, &callers_action);
    alarm(timeout_s + (tasks->rank != 1));
    while (!(tasks->by_pmix ? pmix_fetch : dropbox_fetch)(contact))
        usleep(RETRY_US);
    alarm(0);
    sigaction(SIGALRM, &callers_action, NULL);
}

unsigned tasks_gather(const struct settings *settings)
{
    static struct contact contact;
    if (settings->nodes == 1)
        return 0;
    struct tasks tasks = find_tasks();
    if (tasks.count <= 1)
        return 0;
    if (tasks.count > SPAN_MAX_NODES)
        COMMAND_FAIL("a job has %d nodes at most, not %u: start one task on each machine", SPAN_MAX_NODES,
                     tasks.count);
    if (settings->hosts || settings->host_file ||
        (settings->nodes && (unsigned)settings->nodes != tasks.count))
        COMMAND_FAIL("the launcher's %u tasks are the nodes: leave out -n, --hosts and --hostfile",
                     tasks.count);
    command_fill_closed_streams();
    if (tasks.rank != 0) {
        await_contact(&tasks, (unsigned)settings->join_timeout_s, &contact);
        if (tasks.by_pmix)
            pmix_close();
        member_arrive(&contact, tasks.rank);
        member_serve();
    }
    int listener = contact_open(&contact, tasks.count, contact_host_name());
    (tasks.by_pmix ? pmix_publish : dropbox_publish)(&contact);
    const char *advice = tasks.by_slurm ? "give srun --cpus-per-task" : "give mpirun --bind-to none";
    origin_gather(&contact, listener,
                  (struct origin_launcher){.binding_advice = advice, .ends_with_parent = true});
    (tasks.by_pmix ? pmix_close : dropbox_remove)();
    return tasks.count;
}
