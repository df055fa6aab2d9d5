#include "runtime/policy/remember.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/caller.h"
#include "common/job/job.h"
#include "runtime/heap/heap.h"
#include "runtime/policy/advice.h"
#include "runtime/policy/remember_file.h"
#include "runtime/settings/icv.h"
#include "runtime/settings/settings.h"

static char *path; /* NULL if nothing is remembered */
static pid_t owner;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of all below */
static struct policy_decisions remembered;
static bool may_replace;
static bool placement_is_fixed;
static policy_decision_lister *list_decisions;

static void read_file(void)
{
    int saved = errno;
    struct policy_decisions decisions = {.domains = topo_domains()};
    bool replaceable = policy_identify_program(decisions.program) &&
                       policy_decisions_read(path, &decisions) != POLICY_STORED_FOREIGN;
    pthread_mutex_lock(&lock);
    remembered = decisions;
    may_replace = replaceable;
    pthread_mutex_unlock(&lock);
    errno = saved;
}

/* Takes the lock; returns false without it if nothing is remembered. The file is read on first use, so that a
 * wrapper such as a shell, which inherits the setting, neither warns of it nor replaces it. */
static bool enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!path)
        return false;
    pthread_once(&once, read_file);
    pthread_mutex_lock(&lock);
    return true;
}

/* Another thread may have held the lock. */
static void stop_in_child(void)
{
    free(path);
    path = NULL;
}

/* Under dyn-var, a program that kept to one node starts with a thread for each of its CPUs. Such a team
 * cannot show whether more nodes would pay, so the stored placement is then left as it is. */
static void size_team_for_one_node(void)
{
    const struct settings *settings = settings_get();
    bool is_applied = settings->placement == SETTINGS_PLACEMENT_AUTO && settings->migration &&
                      settings_initial_icvs().dynamic;
    if (!enter())
        return;
    const struct job_nodes *nodes = &remembered.placement.nodes;
    placement_is_fixed = job_nodes_count(nodes) == 1 && remembered.region_count == 0 &&
                         settings->num_threads.values[0] == 0 && is_applied;
    if (placement_is_fixed)
        topo_size_team_for_node(job_nodes_first(nodes));
    pthread_mutex_unlock(&lock);
}

unsigned policy_remember_team_size(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!job_current)
        return topo_cpu_count();
    pthread_once(&once, size_team_for_one_node);
    return topo_default_team_size();
}

void policy_remember_startup(void)
{
    path = settings_claim_path("OPENPOP_REMEMBER", settings_get()->remember_file);
    if (!path)
        return;
    owner = getpid();
    pthread_atfork(NULL, NULL, stop_in_child);
}

void policy_remember_placement(struct policy_scopes *scopes, const struct policy_job *job,
                               policy_decision_lister *list)
{
    policy_remember_team_size();
    if (!enter()) {
        policy_scopes_start(scopes, job, (struct job_nodes){0});
        return;
    }
    list_decisions = placement_is_fixed ? NULL : list;
    struct policy_decisions last = remembered;
    /* A library's constructor may run a loop, so the loader's lock comes before ours. */
    pthread_mutex_unlock(&lock);
    int saved = errno;
    policy_scopes_start(scopes, job, last.placement.nodes);
    for (unsigned i = 0; i < last.region_count; i++) {
        const void *region = policy_locate(last.regions[i].module, last.regions[i].offset);
        if (region)
            policy_scopes_resume(scopes, job, policy_region_of(region), last.regions[i].placement.nodes);
    }
    errno = saved;
}

bool policy_remember_recall_unshared(void)
{
    if (!enter())
        return false;
    bool unshared = remembered.unshared;
    pthread_mutex_unlock(&lock);
    return unshared;
}

void policy_remember_note_unshared(void)
{
    if (!enter())
        return;
    remembered.unshared = true;
    pthread_mutex_unlock(&lock);
}

/* The link to the same loop with the same threads in each domain, or else the list's end. */
static struct policy_remembered_loop **find(struct policy_remembered_loop **link,
                                            const struct policy_remembered_loop *loop)
{
    size_t size = remembered.domains->count * sizeof *loop->threads;
    while (*link && ((*link)->offset != loop->offset || strcmp((*link)->module, loop->module) != 0 ||
                     memcmp((*link)->threads, loop->threads, size) != 0))
        link = &(*link)->next;
    return link;
}

void policy_remember_loop(const void *site, struct policy_history *history)
{
    const struct policy_machine *machine = &history->machine;
    /* Given speeds are the user's choice for this run alone. */
    if (!path || machine->speeds)
        return;
    struct policy_remembered_loop *loop = policy_remembered_loop_new(machine->domain_count);
    for (unsigned d = 0; d < machine->domain_count; d++)
        loop->threads[d] = machine->domains[d].threads;
    int saved = errno;
    bool identified = policy_identify(site, loop->module, &loop->offset);
    errno = saved;
    if (!identified || !enter()) {
        heap_free(loop);
        return;
    }
    const struct policy_remembered_loop *earlier = *find(&remembered.loops, loop);
    if (earlier)
        policy_cache_resume(&history->state->cache, machine, &earlier->outcome);
    history->remembered = loop;
    pthread_mutex_unlock(&lock);
}

/* Puts the loop first, so that those which no longer run are the first to be forgotten. */
static void store_outcome(const struct policy_history *history)
{
    struct policy_remembered_loop *loop = history->remembered;
    if (!loop)
        return;
    sync_lock_acquire(&history->state->lock);
    bool measured = policy_cache_outcome(&history->state->cache, &history->machine, &loop->outcome);
    sync_lock_release(&history->state->lock);
    if (!measured)
        return;
    struct policy_remembered_loop **link = find(&remembered.loops, loop);
    struct policy_remembered_loop *earlier = *link;
    if (earlier)
        *link = earlier->next;
    loop->next = remembered.loops;
    remembered.loops = loop;
    heap_free(earlier);
}

static void take_advice(void)
{
    static struct policy_decision decisions[POLICY_DECISIONS];
    struct policy_advice advice[POLICY_SCOPES];
    unsigned count = policy_advise(decisions, list_decisions(decisions), advice);
    if (count == 0)
        return;
    remembered.placement = (struct policy_remembered){advice[0].nodes, advice[0].speedup};
    remembered.region_count = 0;
    for (unsigned i = 1; i < count; i++) {
        struct policy_remembered_region *region = &remembered.regions[remembered.region_count];
        region->placement = (struct policy_remembered){advice[i].nodes, advice[i].speedup};
        remembered.region_count += policy_identify(advice[i].region, region->module, &region->offset);
    }
}

__attribute__((destructor)) static void write_at_exit(void)
{
    if (!path || getpid() != owner)
        return;
    BASE_CALLER_KEEP_FP;
    pthread_mutex_lock(&lock);
    if (may_replace) {
        for (const struct policy_region *region = NULL; (region = policy_region_next(region));)
            for (const struct policy_history *history = region->histories; history; history = history->next)
                store_outcome(history);
        if (list_decisions)
            take_advice();
        policy_decisions_write(path, &remembered);
    }
    pthread_mutex_unlock(&lock);
}
