#include "tools/doctor/machine.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "runtime/policy/counters.h"
#include "runtime/policy/papi_trial.h"
#include "runtime/settings/settings.h"
#include "runtime/topo/topo.h"
#include "tools/command/command.h"
#include "tools/command/process.h"
#include "tools/doctor/finding.h"
#include "tools/fabric/probe.h"
#include "tools/launch/bootstrap/system.h"
#include "tools/launch/launchers/pmix.h"
#include "tools/launch/program/preload.h"
#include "tools/launch/program/program.h"

#define IN_A_CONTAINER "In a container, allow it in the seccomp profile."

/* Clears the environment. With the user's variables a trial could join a launcher's job, or overwrite files.
 */
static void prepare_trial(void)
{
    static const char *const names[] = {"LD_LIBRARY_PATH", "OPENPOP_MPROTECT"};
    const char *values[BASE_COUNT(names)];
    for (size_t i = 0; i < BASE_COUNT(names); i++)
        values[i] = getenv(names[i]);
    alarm(DOCTOR_TRIAL_SECONDS);
    environ = NULL;
    for (size_t i = 0; i < BASE_COUNT(names); i++)
        if (values[i])
            command_set_variable(names[i], values[i]);
}

/* Runs this command itself as the program. */
static bool check_run(const char *topic, char *nodes, const char *success, const char *advice)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self) {
        DOCTOR_PROBLEM(topic, "Mount /proc.", "cannot read /proc/self/exe: %s", strerror(errno));
        return false;
    }
    char *words[] = {self, "run", "-n", nodes, "--placement", "spread", self, "--version", NULL};
    struct command_output trial = command_capture(self, words, prepare_trial);
    /* The loader only warns of a library that it cannot preload. */
    bool works = trial.succeeded && strcmp(trial.text, "openpop " PACKAGE_VERSION "\n") == 0;
    if (works)
        DOCTOR_OK(topic, "%s", success);
    else
        DOCTOR_PROBLEM(topic, advice, "a trial run failed: %s", trial.text);
    free(trial.text);
    free(self);
    return works;
}

#ifdef OPENPOP_CLUSTER

static bool check_part(const char *topic, const char *obstacle, const char *success, const char *advice)
{
    if (obstacle)
        DOCTOR_PROBLEM(topic, advice, "%s", obstacle);
    else
        DOCTOR_OK(topic, "%s", success);
    return !obstacle;
}

static bool check_faults(void)
{
    static const char advice[] = "userfaultfd needs Linux 5.11 with write protection. " IN_A_CONTAINER;
    const char *obstacle = bootstrap_system_fault_obstacle();
    bool is_chosen = settings_get()->use_mprotect;
    if (obstacle || (!is_chosen && bootstrap_system_has_userfaultfd()))
        return check_part("page faults", obstacle, "caught with userfaultfd", advice);
    DOCTOR_NOTE("page faults", is_chosen ? "Unset OPENPOP_MPROTECT." : advice,
                "caught with mprotect, which is slower than userfaultfd and is limited by vm.max_map_count");
    return true;
}

static void check_jobs(bool can_run)
{
    bool able = check_part("addresses", bootstrap_system_layout_obstacle(), "randomisation can be turned off",
                           "Nodes need that call to have equal addresses. " IN_A_CONTAINER);
    able &= check_faults();
    able &= check_part("system calls", bootstrap_system_dispatch_obstacle(),
                       "intercepted with Syscall User Dispatch", "Use Linux 5.11 or later. " IN_A_CONTAINER);
    if (able && can_run)
        check_run("two nodes", "2", "a job starts and ends on this machine",
                  "Remove that cause. A job needs the loopback interface, a whole installation, and no "
                  "limit from 'ulimit -v'.");
}

#else

static void check_jobs(bool can_run)
{
    (void)can_run;
    DOCTOR_PROBLEM("two nodes", "Build on x86-64, without --disable-cluster. One machine works as it is.",
                   "%s", bootstrap_system_obstacle());
}

#endif

static void check_rdma(void)
{
    struct job_fabric_text found;
    bool is_present = fabric_present(&found);
    if (is_present && fabric_usable(settings_get()->interface, &found))
        DOCTOR_OK("RDMA", "%s", found.text);
    else
        DOCTOR_NOTE("RDMA",
                    is_present
                        ? "Install librdmacm1 and ibverbs-providers, load rdma_ucm, give the device's "
                          "interface an IP address, and see that 'ulimit -l' allows some MiB."
                        : "With an InfiniBand or RoCE card, load its driver and build with librdmacm-dev.",
                    "%s; jobs will use TCP", found.text);
}

static void check_counters(void)
{
    static const char effect[] = "HetProbe will choose between nodes by their measured speed alone";
    char *folder = program_preload_folder();
    policy_papi_trial_set_folder(folder);
    free(folder);
    bool counts = policy_counters_start();
    policy_counters_stop();
    if (counts)
        DOCTOR_OK("counters", "PAPI counts %s",
                  settings_get()->events ? settings_get()->events : "cache misses and instructions");
    else if (!OPENPOP_PAPI)
        DOCTOR_NOTE("counters", "Configure without --without-papi.", "openpop was built without PAPI; %s",
                    effect);
    else if (!policy_papi_trial_passes())
        DOCTOR_NOTE("counters", "See whether papi_avail works, and try another version of PAPI.",
                    "PAPI crashes or hangs here, and is left alone; %s", effect);
    else if (!policy_counters_found_papi())
        DOCTOR_NOTE("counters", "Install PAPI (Debian: libpapi-dev), or put it in LD_LIBRARY_PATH.",
                    "PAPI is missing; %s", effect);
    else
        DOCTOR_NOTE("counters",
                    "Set kernel.perf_event_paranoid to 2 or less, or name events from papi_avail in "
                    "OPENPOP_EVENTS. Most virtual machines have no counters.",
                    "PAPI cannot count the events; %s", effect);
}

static void check_ssh(void)
{
    char *command = command_format("%s", settings_get()->ssh);
    command[strcspn(command, " ")] = '\0';
    char *path = program_path(command);
    if (path)
        DOCTOR_OK("ssh", "--hosts uses %s", path);
    else
        DOCTOR_NOTE("ssh", "For --hosts, install OpenSSH's client, or name another in OPENPOP_SSH.",
                    "cannot find '%s'", command);
    free(path);
    free(command);
}

static void check_slurm(const char *no_pmix)
{
    char *path = program_path("srun");
    if (!path)
        DOCTOR_NOTE("Slurm", "On a Slurm cluster, run this where you submit jobs. Elsewhere use --hosts.",
                    "cannot find 'srun'");
    else if (no_pmix)
        DOCTOR_NOTE("Slurm", "The nodes must share your home folder, or --shared-folder.",
                    "%s works, but without PMIx: %s", path, no_pmix);
    else
        DOCTOR_OK("Slurm", "%s, and PMIx for its --mpi=pmix", path);
    free(path);
}

static bool is_mpich(const char *mpirun)
{
    char *target = realpath(mpirun, NULL);
    bool found = target && (strstr(basename(target), "hydra") || strstr(basename(target), "mpich"));
    free(target);
    return found;
}

static void check_mpirun(const char *no_pmix)
{
    char *path = program_path("mpirun");
    if (!path)
        DOCTOR_NOTE("mpirun", "To launch with it, install Open MPI or load its module.",
                    "cannot find 'mpirun'");
    else if (is_mpich(path))
        DOCTOR_NOTE("mpirun", "Use Open MPI's, srun or --hosts.", "%s is MPICH's, which offers no PMIx",
                    path);
    else if (no_pmix)
        DOCTOR_NOTE("mpirun",
                    OPENPOP_PMIX ? "Install PMIx (Debian: libpmix2), or put it in LD_LIBRARY_PATH."
                                 : "Configure without --without-pmix.",
                    "%s needs PMIx: %s", path, no_pmix);
    else
        DOCTOR_OK("mpirun", "%s, and PMIx", path);
    free(path);
}

static void check_launchers(void)
{
    check_ssh();
    const char *no_pmix = launcher_pmix_load();
    check_slurm(no_pmix);
    check_mpirun(no_pmix);
}

static void check_cpus(void)
{
    unsigned usable = topo_cpu_count(), worth = topo_default_team_size();
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    if (worth < usable)
        DOCTOR_NOTE(
            "CPUs",
            "Set OMP_DYNAMIC=true or OMP_NUM_THREADS, or raise the control group's quota (Docker: --cpus).",
            "a CPU quota allows %u CPU%s, but the default team has %u threads", worth, command_plural(worth),
            usable);
    else if (usable < online)
        DOCTOR_NOTE("CPUs",
                    "For more, give srun --cpus-per-task, give mpirun --bind-to none, or leave out taskset.",
                    "this process may use %u of the machine's %ld", usable, online);
    else
        DOCTOR_OK("CPUs", "all %u may be used", usable);
}

bool doctor_check_machine(void)
{
    bool can_run = check_run("runtime", "1", "libopenpop " PACKAGE_VERSION " loads",
                             "Install again, or move bin/ and lib/ only together.");
    check_cpus();
    check_jobs(can_run);
    check_rdma();
    check_counters();
    check_launchers();
    return can_run;
}
