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
#include "tools/doctor/doctor.h"
#include "tools/launch/environment.h"
#include "tools/launch/pmix.h"
#include "tools/launch/system.h"
#include "tools/relay/rdma.h"

#define IN_A_CONTAINER "In a container, allow it in the seccomp profile."

/* The user's settings and launcher would make a trial another job, and have it write their files. */
static void forget_settings(void)
{
    static const char *const names[] = {"LD_LIBRARY_PATH", "OPENPOP_MPROTECT"};
    const char *values[BASE_COUNT(names)];
    for (size_t i = 0; i < BASE_COUNT(names); i++)
        values[i] = getenv(names[i]);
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
        doctor_problem(topic, "Mount /proc.", "cannot read /proc/self/exe: %s", strerror(errno));
        return false;
    }
    char *words[] = {self, "run", "-n", nodes, "--placement", "spread", self, "--version", NULL};
    struct doctor_trial trial = doctor_try(self, words, forget_settings);
    /* The loader only warns of a library that it cannot preload. */
    bool works = trial.succeeded && strcmp(trial.output, "openpop " PACKAGE_VERSION "\n") == 0;
    if (works)
        doctor_ok(topic, "%s", success);
    else
        doctor_problem(topic, advice, "a trial run failed: %s", trial.output);
    free(trial.output);
    free(self);
    return works;
}

#ifdef OPENPOP_CLUSTER

static bool check_part(const char *topic, const char *obstacle, const char *success, const char *advice)
{
    if (obstacle)
        doctor_problem(topic, advice, "%s", obstacle);
    else
        doctor_ok(topic, "%s", success);
    return !obstacle;
}

static bool check_faults(void)
{
    static const char advice[] = "userfaultfd needs Linux 5.11 with write protection. " IN_A_CONTAINER;
    const char *obstacle = system_fault_obstacle();
    bool is_chosen = settings_get()->use_mprotect;
    if (obstacle || (!is_chosen && system_has_userfaultfd()))
        return check_part("page faults", obstacle, "caught with userfaultfd", advice);
    doctor_note("page faults", is_chosen ? "Unset OPENPOP_MPROTECT." : advice,
                "caught with mprotect, which is slower than userfaultfd and is limited by vm.max_map_count");
    return true;
}

static void check_jobs(bool can_run)
{
    bool able = check_part("addresses", system_layout_obstacle(), "randomisation can be turned off",
                           "Nodes need that call to have equal addresses. " IN_A_CONTAINER);
    able &= check_faults();
    able &= check_part("system calls", system_dispatch_obstacle(), "intercepted with Syscall User Dispatch",
                       "Use Linux 5.11 or later. " IN_A_CONTAINER);
    if (able && can_run)
        check_run("two nodes", "2", "a job starts and ends on this machine",
                  "Remove that cause. A job needs the loopback interface, a whole installation, and no "
                  "limit from 'ulimit -v'.");
}

#else

static void check_jobs(bool can_run)
{
    (void)can_run;
    doctor_problem("two nodes", "Build on x86-64, without --disable-cluster. One machine works as it is.",
                   "%s", system_obstacle());
}

#endif

static void check_rdma(void)
{
    struct relay_rdma_text found;
    bool is_present = relay_rdma_present(&found);
    if (is_present && relay_rdma_usable(2, settings_get()->interface, &found))
        doctor_ok("RDMA", "%s", found.text);
    else
        doctor_note("RDMA",
                    is_present
                        ? "Install librdmacm1 and ibverbs-providers, load rdma_ucm, give the device's "
                          "interface an IP "
                          "address, and see that 'ulimit -l' allows some MiB."
                        : "With an InfiniBand or RoCE card, load its driver and build with librdmacm-dev.",
                    "%s; jobs will use TCP", found.text);
}

static void check_counters(void)
{
    static const char effect[] = "HetProbe will choose between nodes by their measured speed alone";
    char *folder = environment_library_folder();
    policy_papi_trial_set_folder(folder);
    free(folder);
    bool counts = policy_counters_start();
    policy_counters_stop();
    if (counts)
        doctor_ok("counters", "PAPI counts %s",
                  settings_get()->events ? settings_get()->events : "cache misses and instructions");
    else if (!OPENPOP_PAPI)
        doctor_note("counters", "Configure without --without-papi.", "openpop was built without PAPI; %s",
                    effect);
    else if (!policy_papi_trial_passes())
        doctor_note("counters", "See whether papi_avail works, and try another version of PAPI.",
                    "PAPI crashes or hangs here, and is left alone; %s", effect);
    else if (!policy_counters_found_papi())
        doctor_note("counters", "Install PAPI (Debian: libpapi-dev), or put it in LD_LIBRARY_PATH.",
                    "PAPI is missing; %s", effect);
    else
        doctor_note("counters",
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
        doctor_ok("ssh", "--hosts uses %s", path);
    else
        doctor_note("ssh", "For --hosts, install OpenSSH's client, or name another in OPENPOP_SSH.",
                    "cannot find '%s'", command);
    free(path);
    free(command);
}

static void check_slurm(const char *no_pmix)
{
    char *path = program_path("srun");
    if (!path)
        doctor_note("Slurm", "On a Slurm cluster, run this where you submit jobs. Elsewhere use --hosts.",
                    "cannot find 'srun'");
    else if (no_pmix)
        doctor_note("Slurm", "The nodes must share your home folder, or --shared-folder.",
                    "%s works, but without PMIx: %s", path, no_pmix);
    else
        doctor_ok("Slurm", "%s, and PMIx for its --mpi=pmix", path);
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
        doctor_note("mpirun", "To launch with it, install Open MPI or load its module.",
                    "cannot find 'mpirun'");
    else if (is_mpich(path))
        doctor_note("mpirun", "Use Open MPI's, srun or --hosts.", "%s is MPICH's, which offers no PMIx",
                    path);
    else if (no_pmix)
        doctor_note("mpirun",
                    OPENPOP_PMIX ? "Install PMIx (Debian: libpmix2), or put it in LD_LIBRARY_PATH."
                                 : "Configure without --without-pmix.",
                    "%s needs PMIx: %s", path, no_pmix);
    else
        doctor_ok("mpirun", "%s, and PMIx", path);
    free(path);
}

static void check_launchers(void)
{
    check_ssh();
    const char *no_pmix = pmix_load();
    check_slurm(no_pmix);
    check_mpirun(no_pmix);
}

static void check_cpus(void)
{
    unsigned usable = topo_cpu_count(), worth = topo_default_team_size();
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    if (worth < usable)
        doctor_note(
            "CPUs",
            "Set OMP_DYNAMIC=true or OMP_NUM_THREADS, or raise the control group's quota (Docker: --cpus).",
            "a CPU quota allows %u CPU%s, but the default team has %u threads", worth, command_plural(worth),
            usable);
    else if (usable < online)
        doctor_note("CPUs",
                    "For more, give srun --cpus-per-task, give mpirun --bind-to none, or leave out taskset.",
                    "this process may use %u of the machine's %ld", usable, online);
    else
        doctor_ok("CPUs", "all %u may be used", usable);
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
