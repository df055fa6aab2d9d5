/* `openpop topology`: takes the settings as a run would, and asks the runtime's own code for the outcome. */
#include "tools/topology/topology.h"

#include <unistd.h>

#include "runtime/policy/calibration.h"
#include "runtime/policy/team.h"
#include "runtime/topo/machine.h"
#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/launch/bootstrap/node.h"
#include "tools/launch/bootstrap/system.h"
#include "tools/launch/launchers/local.h"
#include "tools/topology/draw.h"

static const struct command_usage usage = {
    .id = COMMAND_TOPOLOGY,
    .opening =
        "Usage: openpop topology [OPTION...]\n\n"
        "Draws the domains of this machine, with their cores and speeds, and the threads that a program's\n"
        "first team would have in each. The numbers in brackets are CPUs.\n\n"
        "It obeys the same variables as a run, such as OMP_NUM_THREADS, OMP_PLACES, OMP_PROC_BIND and\n"
        "OPENPOP_DOMAINS. HWLOC_XMLFILE or HWLOC_SYNTHETIC shows another machine.\n",
    .closing = "Examples:\n"
               "  OMP_PLACES=cores OMP_PROC_BIND=spread openpop topology\n"
               "      See what a binding would do.\n"
               "  openpop topology -n 2\n"
               "      See how 'openpop run -n 2' would share this machine.\n"
               "  openpop topology --balance\n"
               "      Measure the cores, and see how many threads each would get.\n"
               "  HWLOC_SYNTHETIC='package:2 l3:2 core:8 pu:2' OMP_NUM_THREADS=64 openpop topology\n"
               "      Try a larger machine.",
};

/* All nodes are on this machine, so a thread need not migrate to measure a node's CPUs. */
static void stay(unsigned node)
{
    (void)node;
}

static unsigned origin(void)
{
    return 0;
}

/* Leaves the process as `openpop run -n` would leave the program, but starts nothing. */
static void simulate_job(const struct settings *settings)
{
    static struct job_launch job;
    static struct settings_cpus shares[JOB_MAX_NODES];
    static struct job span = {.domains = job.domains, .migration.node = origin, .migration.move = stay};
    launcher_local_describe_job(&job, shares, settings);
    span.node_count = job.node_count;
    span.domain_count = job.domain_count;
    span.crowded = job.crowded;
    span.page_size = (size_t)getpagesize();
    job_current = &span;
}

/* The runtime reads the affinity mask only once, so the command must start again after it has changed. */
static _Noreturn void start_again_on_origin(const struct settings *settings)
{
    bootstrap_node_pin_to_origin((unsigned)settings->nodes);
    unsetenv("OPENPOP_NODES");
    char *words[] = {"openpop", "topology", NULL};
    program_exec(&(struct program){"/proc/self/exe", words}, false);
}

static void explain_team(const struct team_preview *team)
{
    static const char *const bindings[] = {
        [TOPO_BIND_NOTHING] = "unbound. OPENPOP_DOMAINS or OMP_PLACES would bind it",
        [TOPO_BIND_DOMAINS] = "bound within domains",
        [TOPO_BIND_PLACES] = "bound to places",
    };
    const struct settings *settings = settings_get();
    enum topo_binding binding = team->bindings[0].position.binding;
    printf("\nThe first team has %u thread%s, %s.\n", team->size, command_plural(team->size),
           bindings[binding]);
    bool is_default = settings->num_threads.values[0] == 0;
    if (is_default && !job_current && (settings->hwloc_synthetic || settings->hwloc_xml_file))
        puts("Its size follows the real machine: set OMP_NUM_THREADS for another.");
    else if (is_default && settings->dynamic && topo_default_team_size() < topo_cpu_count())
        puts("A CPU quota limits its size.");
    if (job_current && job_current->crowded)
        puts("The nodes share CPUs, so together they cannot gain.");
    if (job_current && settings->placement == SETTINGS_PLACEMENT_AUTO && settings->migration)
        puts("It moves to fewer nodes if these do not pay.");
    if (!settings->hierarchy)
        puts("OPENPOP_HIERARCHY is off, so a node's threads synchronise as one group.");
}

static void explain_speeds(const struct policy_speeds *speeds)
{
    static const char *const sources[] = {
        [POLICY_SPEEDS_HINTED] = "are not measured: --balance or 'openpop calibrate' does that",
        [POLICY_SPEEDS_MEASURED] = "were measured just now",
        [POLICY_SPEEDS_STORED] = "come from the calibration",
        [POLICY_SPEEDS_GIVEN] = "come from OPENPOP_SPEEDS",
    };
    static const char *const findings[] = {
        [POLICY_CPUS_PLACED] = "has no effect beside OMP_PLACES or OMP_PROC_BIND",
        [POLICY_CPUS_UNDER_QUOTA] = "has no effect under a CPU quota",
        [POLICY_CPUS_EQUAL] = "finds the CPUs equal",
        [POLICY_CPUS_UNEQUAL] = "gives the faster CPUs more threads",
    };
    printf("The speeds %s.\n", sources[speeds->source]);
    const struct policy_balancer *balance = policy_balancer_known();
    if (balance)
        printf("--balance %s.\n", findings[balance->finding]);
}

int topology_main(char **argv)
{
    command_parse(&usage, argv);
    const struct settings *settings = settings_get();
    if (settings->hosts || settings->host_file)
        COMMAND_FAIL("openpop topology shows only this machine: unset OPENPOP_HOSTS and OPENPOP_HOSTFILE, or "
                     "run it on each host");
    topo_startup();
    if (settings->nodes > 1 && settings->placement == SETTINGS_PLACEMENT_ORIGIN)
        start_again_on_origin(settings);
    const char *obstacle = settings->nodes > 1 ? bootstrap_system_obstacle() : NULL;
    if (obstacle)
        base_warn("a run cannot have these %d nodes here: %s", settings->nodes, obstacle);
    if (settings->nodes > 1)
        simulate_job(settings);
    policy_calibration_startup();

    struct team_preview team = team_preview();
    topology_draw(&team, policy_speeds_known());
    explain_team(&team);
    explain_speeds(policy_speeds_known());
    free(team.bindings);
    command_finish_output();
}
