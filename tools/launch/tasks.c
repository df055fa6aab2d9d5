#include "tools/launch/tasks.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "tools/command/command.h"
#include "tools/launch/ending.h"
#include "tools/launch/invocation.h"
#include "tools/launch/member.h"
#include "tools/launch/origin.h"
#include "tools/launch/pmix.h"
#include "tools/launch/rendezvous.h"

#define RETRY_US 20000
#define ADVICE "to run a separate program in each task, use 'openpop run -n 1'"

struct tasks {
    unsigned rank;
    unsigned count;
    bool by_pmix;
    bool by_slurm;
};

static char *no_origin;
static char **command;
static char *disagreement; /* the first between the tasks */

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

/* Then the first task cannot tell whether it is alone, and must not run while the others fail. */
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
    return job && strncmp(job, "slurm.", strlen("slurm.")) == 0;
}

/* Under another launcher, Slurm's variables and PMIx describe its helpers. A batch script has no step. */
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
    const char *obstacle = tasks.by_pmix ? pmix_open() : "the launcher offers none";
    if (obstacle && !tasks.by_slurm)
        COMMAND_FAIL("%s cannot use PMIx: %s; " ADVICE, address_host_name(), obstacle);
    tasks.by_pmix = !obstacle;
    if (tasks.by_pmix)
        tasks.count = pmix_task_count();
    if (tasks.by_pmix && tasks.count == 1)
        pmix_close();
    return tasks;
}

static void name_pmix_hosts(unsigned count)
{
    for (unsigned rank = 0; rank < count; rank++) {
        char *host = pmix_host(rank);
        if (host)
            ending_set_host(rank, host);
        free(host);
    }
}

/* Only with one task on each machine is it plain where a task runs. */
static void name_slurm_hosts(void)
{
    unsigned count = number_in("SLURM_STEP_NUM_TASKS");
    if (number_in("SLURM_STEP_NUM_NODES") != count)
        return;
    // NOLINTNEXTLINE(cert-env33-c): the command is fixed, and the list is quoted
    FILE *names = popen("scontrol show hostnames \"$SLURM_STEP_NODELIST\" 2>/dev/null", "re");
    if (!names)
        return;
    char host[ADDRESS_NAME_SIZE];
    for (unsigned rank = 0; rank < BASE_MIN(count, JOB_MAX_NODES) && fgets(host, sizeof host, names);
         rank++) {
        host[strcspn(host, "\n")] = '\0';
        ending_set_host(rank, host);
    }
    pclose(names);
}

bool tasks_is_launcher(pid_t sender)
{
    static const char *const names[] = {"slurmstepd", "orterun", "orted", "prterun", "prted", "prte"};
    /* A batch script is no task, and Slurm may signal its first process alone. */
    if (!getenv("SLURM_STEP_NUM_TASKS") && !getenv("PMIX_RANK"))
        return false;
    char *link = command_format("/proc/%d/comm", (int)sender), name[32] = "";
    FILE *file = fopen(link, "re");
    free(link);
    if (!file)
        return false;
    if (fgets(name, sizeof name, file))
        name[strcspn(name, "\n")] = '\0';
    (void)fclose(file);
    bool found = strncmp(name, "mpirun", strlen("mpirun")) == 0;
    for (size_t i = 0; i < BASE_COUNT(names); i++)
        found |= strcmp(name, names[i]) == 0;
    return found;
}

static void give_up(int number)
{
    (void)number;
    ssize_t written = write(STDERR_FILENO, no_origin, strlen(no_origin));
    (void)written;
    _exit(COMMAND_FAILED);
}

/* Node 1 alone speaks, before the launcher hears of any failure. */
static unsigned patience_s(const struct tasks *tasks, unsigned timeout_s)
{
    return timeout_s + (tasks->rank != 1);
}

/* With an alarm, since PMIx may wait for ever. */
static void await_by_pmix(const struct tasks *tasks, unsigned timeout_s, struct address *contact)
{
    no_origin = "";
    if (tasks->rank == 1) {
        name_pmix_hosts(1);
        no_origin = command_format("openpop: %s did not arrive within %u s (--join-timeout)\n",
                                   ending_with_hosts("node 0"), timeout_s);
    }
    struct sigaction callers_action;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, &callers_action);
    alarm(patience_s(tasks, timeout_s));
    while (!pmix_fetch(contact))
        usleep(RETRY_US);
    alarm(0);
    sigaction(SIGALRM, &callers_action, NULL);
    pmix_close();
}

static void await_by_dropbox(const struct tasks *tasks, unsigned timeout_s, struct address *contact)
{
    uint64_t deadline_ns = base_clock_ns() + (uint64_t)patience_s(tasks, timeout_s) * BASE_NS_PER_SECOND;
    for (; !rendezvous_fetch(contact); usleep(RETRY_US)) {
        if (base_clock_ns() < deadline_ns)
            continue;
        if (tasks->rank != 1)
            exit(COMMAND_FAILED);
        name_slurm_hosts();
        COMMAND_FAIL("%s did not arrive within %u s (--join-timeout), or %s does not share '%s' with it: use "
                     "--shared-folder, or srun --mpi=pmix",
                     ending_with_hosts("node 0"), timeout_s, address_host_name(), rendezvous_folder());
    }
}

static bool compare_with(unsigned node, int link)
{
    const char *difference;
    bool done = invocation_ask(link, command, &difference);
    if (difference && !disagreement)
        disagreement = command_format("node %u %s", node, difference);
    return done;
}

static bool answer_origin(int origin)
{
    return invocation_answer(origin, command);
}

static void gather(const struct tasks *tasks, struct address *contact)
{
    int listener = address_open(contact, tasks->count, address_host_name());
    (tasks->by_pmix ? pmix_publish : rendezvous_publish)(contact);
    if (tasks->by_pmix)
        name_pmix_hosts(tasks->count);
    struct origin_launcher launcher = {.binding_advice = tasks->by_slurm ? "give srun --cpus-per-task"
                                                                         : "give mpirun --bind-to none",
                                       .name_hosts = tasks->by_pmix ? NULL : name_slurm_hosts,
                                       .admit = compare_with,
                                       .ends_with_parent = true};
    struct mesh_error error;
    bool whole = origin_gather(contact, listener, launcher, &error);
    (tasks->by_pmix ? pmix_close : rendezvous_remove)();
    if (whole && !disagreement)
        return;
    if (launcher.name_hosts)
        launcher.name_hosts();
    if (whole)
        COMMAND_FAIL("the tasks are the nodes of one program, but %s: " ADVICE,
                     ending_with_hosts(disagreement));
    COMMAND_FAIL("%s", ending_with_hosts(error.text));
}

void tasks_set_command(char **argv)
{
    command = argv;
}

bool tasks_are_several(const struct settings *settings)
{
    return settings->nodes != 1 && (number_in("OMPI_COMM_WORLD_SIZE") > 1 ||
                                    number_in("SLURM_STEP_NUM_TASKS") > 1 || sign_of_other_launcher());
}

unsigned tasks_gather(const struct settings *settings)
{
    static struct address contact;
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
        (tasks.by_pmix ? await_by_pmix : await_by_dropbox)(&tasks, (unsigned)settings->join_timeout_s,
                                                           &contact);
        member_introduce = answer_origin;
        member_serve(&contact, tasks.rank, STDERR_FILENO);
    }
    gather(&tasks, &contact);
    return tasks.count;
}
