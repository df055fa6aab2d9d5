#include "tools/launch/launchers/tasks.h"

#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "tools/command/command.h"
#include "tools/command/message.h"
#include "tools/launch/bootstrap/origin.h"
#include "tools/launch/bootstrap/peer.h"
#include "tools/launch/launchers/pmix.h"
#include "tools/launch/launchers/ranges.h"
#include "tools/launch/launchers/rendezvous.h"
#include "tools/launch/supervisor/exit.h"

#define RETRY_US 20000
#define ADVICE "to run a separate program in each task, use 'openpop run -n 1'"

struct tasks {
    unsigned rank;
    unsigned count;
    bool by_pmix;
    bool by_slurm;
};

static const char *timeout_message = "";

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

/* The variable by which a launcher other than srun and Open MPI shows that there are several tasks; or NULL.
 * srun sets some of these too, and then they agree with its own. */
static const char *sign_of_other_launcher(void)
{
    /* MPICH and Intel MPI, MVAPICH, Flux and jsrun. */
    static const char *const sizes[] = {"PMI_SIZE", "MV2_COMM_WORLD_SIZE", "MPIRUN_NPROCS", "FLUX_JOB_SIZE",
                                        "JSM_NAMESPACE_SIZE"};
    /* Cray's launchers may give no size. */
    static const char *const ranks[] = {"PMI_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE"};
    /* MPICH's mpirun starts its helpers with srun. */
    bool by_mpich = getenv("MPI_LOCALNRANKS");
    unsigned step_size = by_mpich ? 0 : number_in("SLURM_STEP_NUM_TASKS");
    for (size_t i = 0; i < BASE_COUNT(sizes); i++) {
        if (number_in(sizes[i]) > 1 && number_in(sizes[i]) != step_size)
            return sizes[i];
    }
    for (size_t i = 0; i < BASE_COUNT(ranks); i++) {
        if (number_in(ranks[i]) > 0 && (!step_size || number_in(ranks[i]) != number_in("SLURM_PROCID")))
            return ranks[i];
    }
    if (number_in("MPI_LOCALNRANKS") > 1)
        return "MPI_LOCALNRANKS";
    return number_in("PALS_LOCAL_SIZE") > BASE_MAX(step_size, 1) ? "PALS_LOCAL_SIZE" : NULL;
}

/* Without a count the first task cannot tell whether it is alone. It must not run while the others fail. */
static void refuse_uncounted(void)
{
    const char *sign = getenv("ALPS_APP_PE") ? "ALPS_APP_PE" : "PALS_RANKID";
    if (getenv(sign) && !getenv("PMI_SIZE"))
        COMMAND_FAIL(
            "this may be one of several tasks (%s=%s), but their launcher gives no count and no PMIx: "
            "use --hosts; " ADVICE,
            sign, getenv(sign));
}

static _Noreturn void refuse_launcher(const char *sign)
{
    COMMAND_FAIL(
        "this is one of several tasks (%s=%s), but their launcher offers no PMIx to join them: use srun, "
        "Open MPI's mpirun or --hosts; " ADVICE,
        sign, getenv(sign));
}

static bool is_slurms_pmix(void)
{
    const char *job = getenv("PMIX_NAMESPACE");
    return job && command_starts_with(job, "slurm.");
}

/* If another launcher has started its daemons with srun, Slurm's variables and PMIx describe those and not
 * the tasks. A batch script has no step, and so no tasks. */
static struct tasks find_tasks(bool by_other)
{
    struct tasks tasks = {.count = number_in("OMPI_COMM_WORLD_SIZE")};
    if (!tasks.count && !by_other) {
        tasks.count = number_in("SLURM_STEP_NUM_TASKS");
        tasks.by_slurm = tasks.count > 0;
    }
    tasks.by_pmix = getenv("PMIX_RANK") && !(by_other && is_slurms_pmix());
    tasks.rank = number_in(tasks.by_pmix ? "PMIX_RANK" : "SLURM_PROCID");
    if (tasks.count == 1 || (!tasks.count && !tasks.by_pmix))
        return tasks;
    const char *obstacle = tasks.by_pmix ? launcher_pmix_open() : "the launcher offers none";
    if (obstacle && !tasks.by_slurm)
        COMMAND_FAIL("%s cannot use PMIx: %s; " ADVICE, command_host_name(), obstacle);
    tasks.by_pmix = !obstacle;
    if (tasks.by_pmix)
        tasks.count = launcher_pmix_task_count();
    if (tasks.by_pmix && tasks.count == 1)
        launcher_pmix_close();
    return tasks;
}

static void name_next_host(const char *host, void *rank)
{
    if (*(unsigned *)rank < JOB_MAX_NODES)
        supervisor_set_host((*(unsigned *)rank)++, host);
}

/* Names the hosts of the first `count` tasks, for messages about nodes that have not reported yet. */
static void name_hosts(const struct tasks *tasks, unsigned count)
{
    for (unsigned rank = 0; tasks->by_pmix && rank < count; rank++) {
        char *host = launcher_pmix_host(rank);
        if (host)
            supervisor_set_host(rank, host);
        free(host);
    }
    /* Slurm's list of machines shows where a task runs only if each has one. */
    const char *machines = getenv("SLURM_STEP_NODELIST");
    if (tasks->by_pmix || !machines || number_in("SLURM_STEP_NUM_NODES") != tasks->count)
        return;
    char *list = command_format("%s,", machines);
    unsigned rank = 0;
    for (char *pattern = list, *end; *(end = launcher_ranges_end(pattern)); pattern = end + 1) {
        *end = '\0';
        launcher_ranges_expand(pattern, name_next_host, &rank);
    }
    free(list);
}

static void time_out(int number)
{
    (void)number;
    (void)command_write(STDERR_FILENO, timeout_message, strlen(timeout_message));
    _exit(COMMAND_FAILED);
}

/* The time-out is an alarm, since PMIx may block for ever. Only node 1 reports it. The others wait a second
 * longer, or the launcher might kill node 1 before it has. */
static void await_address(const struct tasks *tasks, unsigned timeout_s, struct bootstrap_address *address)
{
    if (tasks->rank == 1) {
        name_hosts(tasks, 1);
        char *hint =
            command_format(", or %s does not share '%s' with it: use --shared-folder, or srun --mpi=pmix",
                           command_host_name(), launcher_rendezvous_folder());
        timeout_message =
            command_format("openpop: %s did not arrive within %u s (--join-timeout)%s\n",
                           supervisor_with_hosts("node 0"), timeout_s, tasks->by_pmix ? "" : hint);
        free(hint);
    }
    struct sigaction action;
    sigset_t alarm_only, mask;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = time_out}, &action);
    pthread_sigmask(SIG_UNBLOCK, &alarm_only, &mask);
    alarm(timeout_s + (tasks->rank != 1));
    while (!(tasks->by_pmix ? launcher_pmix_fetch : launcher_rendezvous_fetch)(address))
        usleep(RETRY_US);
    alarm(0);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    sigaction(SIGALRM, &action, NULL);
    if (tasks->by_pmix)
        launcher_pmix_close();
}

static void gather(const struct tasks *tasks, char **argv)
{
    struct bootstrap_address address;
    int listener = bootstrap_address_open(&address, tasks->count, command_host_name());
    (tasks->by_pmix ? launcher_pmix_publish : launcher_rendezvous_publish)(&address);
    name_hosts(tasks, tasks->count);
    struct bootstrap_launcher launcher = {.binding_advice = tasks->by_slurm ? "give srun --cpus-per-task"
                                                                            : "give mpirun --bind-to none",
                                          .ends_with_parent = true};
    struct mesh_error error;
    bool whole = bootstrap_origin_gather(&address, listener, launcher, &error);
    (tasks->by_pmix ? launcher_pmix_close : launcher_rendezvous_remove)();
    if (!whole)
        COMMAND_FAIL("%s", supervisor_with_hosts(error.text));
    const char *difference = bootstrap_origin_compare(argv);
    if (difference)
        COMMAND_FAIL("the tasks are the nodes of one program, but %s: " ADVICE,
                     supervisor_with_hosts(difference));
}

unsigned launcher_tasks_gather(const struct settings *settings, char **argv)
{
    if (settings->nodes == 1)
        return 0;
    const char *sign = sign_of_other_launcher();
    struct tasks tasks = find_tasks(sign);
    /* Open MPI's size of 1 is that of the innermost launcher. */
    if (tasks.count <= 1 && sign && !getenv("OMPI_COMM_WORLD_SIZE"))
        refuse_launcher(sign);
    if (!tasks.count && !settings->nodes && !settings->hosts && !settings->host_file)
        refuse_uncounted();
    if (tasks.count <= 1)
        return 0;
    if (tasks.count > JOB_MAX_NODES)
        COMMAND_FAIL("a job has %d nodes at most, not %u: start one task on each machine; " ADVICE,
                     JOB_MAX_NODES, tasks.count);
    if (settings->hosts || settings->host_file ||
        (settings->nodes && (unsigned)settings->nodes != tasks.count))
        COMMAND_FAIL("the launcher's %u tasks are the nodes: leave out -n, --hosts and --hostfile",
                     tasks.count);
    command_fill_closed_streams();
    if (tasks.rank != 0) {
        struct bootstrap_address address;
        await_address(&tasks, (unsigned)settings->join_timeout_s, &address);
        bootstrap_peer_serve(&address, tasks.rank, argv, STDERR_FILENO);
    }
    gather(&tasks, argv);
    return tasks.count;
}
