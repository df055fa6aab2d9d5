#include "runtime/team/binding.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/caller.h"
#include "runtime/heap/apart.h"
#include "runtime/team/spin.h"
#include "runtime/team/tree.h"
#include "runtime/topo/divide.h"

static _Atomic bool has_bound;

static unsigned node_of(unsigned domain)
{
    return job_current ? topo_domains()->items[domain].node : 0;
}

struct team_position team_initial_position(void)
{
    struct team_position position = {.binding = topo_binding()};
    if (position.binding == TOPO_BIND_PLACES) {
        position.affinity.partition_count = topo_places()->count;
        position.domain = topo_places()->items[0].domain;
    }
    return position;
}

/* Narrows the partition to the run of places, around its own, that lie on the same node. */
static struct topo_position within_node(struct topo_position affinity)
{
    const struct topo_place *places = topo_places()->items;
    unsigned first = affinity.place;
    unsigned end = first + 1;
    while (first > affinity.partition_first && places[first - 1].node == places[affinity.place].node)
        first--;
    while (end < affinity.partition_first + affinity.partition_count &&
           places[end].node == places[affinity.place].node)
        end++;
    return (struct topo_position){affinity.place, first, end - first};
}

static void set_domain(struct team_position *position, unsigned domain)
{
    position->domain = domain;
    position->binding = TOPO_BIND_DOMAINS;
    position->cpu = position->cpu_mates = 0;
}

/* The position keeps its place, and prefers a domain on that node whose CPUs have the same numbers. */
static void set_domain_on_other_node(struct team_position *position, unsigned domain)
{
    if (position->binding != TOPO_BIND_PLACES) {
        set_domain(position, domain);
        return;
    }
    const struct topo_domains *domains = topo_domains();
    const struct settings_cpus *cpus = &topo_places()->items[position->affinity.place].cpus;
    unsigned holder = topo_domain_holding(domains, node_of(domain), cpus);
    position->domain = settings_cpus_shared(cpus, &domains->items[holder].cpus) > 0 ? holder : domain;
}

/* Applies OpenMP's affinity rules: the team's proc_bind policy, from its parent's position. */
static struct team_position choose_position(const struct team *team, unsigned number)
{
    struct team_position position = team->parent_position;
    if (team->size == 1)
        return position;
    position.cpu = position.cpu_mates = 0;
    if (position.binding == TOPO_BIND_PLACES) {
        struct topo_position parent =
            job_current && !team->spans ? within_node(position.affinity) : position.affinity;
        position.affinity = topo_assign_position(team->bind, parent, team->size, number);
        position.domain = topo_places()->items[position.affinity.place].domain;
        /* Placement may have taken the parent off its place's node. */
        if (!team->spans && node_of(position.domain) != node_of(team->parent_position.domain))
            set_domain_on_other_node(&position, team->parent_position.domain);
    } else {
        struct topo_domains domains = *topo_domains();
        if (!team->spans)
            domains.node_count = 1; /* this keeps the team on its parent's node */
        position.domain = topo_assign_domain(&domains, position.domain, team->size, number);
    }
    return position;
}

void team_choose_bindings(struct team *team, struct team_binding *bindings)
{
    struct policy_binding *chosen = base_alloc(team->size, sizeof *chosen);
    for (unsigned number = 0; number < team->size; number++) {
        bindings[number].position = choose_position(team, number);
        chosen[number].domain = bindings[number].position.domain;
    }
    if (team->size > 1)
        policy_team_bind(&team->policy, team->size, chosen);
    for (unsigned number = 0; number < team->size; number++) {
        struct team_position *position = &bindings[number].position;
        if (position->domain != chosen[number].domain)
            set_domain_on_other_node(position, chosen[number].domain);
        position->cpu = chosen[number].cpu;
        position->cpu_mates = chosen[number].cpu_mates;
    }
    free(chosen);
}

static uint64_t weight_of(const struct team *team, unsigned number)
{
    const struct team_position *position = &team->layout->bindings[number].position;
    return policy_team_weight((struct policy_binding){position->domain, position->cpu, position->cpu_mates});
}

void team_update_weights(struct team *team)
{
    BASE_CALLER_KEEP_FP;
    team->weights_are_stale = false;
    heap_free(team->weights);
    team->weights = NULL;
    unsigned alike = 1;
    while (alike < team->size && weight_of(team, alike) == weight_of(team, 0))
        alike++;
    if (alike == team->size)
        return;
    team->weights = heap_alloc_apart((team->size + 1) * sizeof *team->weights);
    for (unsigned number = 0; number < team->size; number++)
        team->weights[number + 1] = team->weights[number] + weight_of(team, number);
}

void team_report_to_trial(struct team_thread *self, const void *caller)
{
    if (policy_balancer_meet(caller, team_spin_take_count(), team_icvs(self)->dynamic))
        self->flags |= TEAM_REBIND;
}

bool team_request_binding(struct team_thread *self, unsigned number, unsigned domain)
{
    struct team *team = self->team;
    if (number >= self->size || domain >= topo_domains()->count)
        return false;
    if ((number == 0 || !team->spans) && node_of(domain) != node_of(team->parent_position.domain))
        return false;
    policy_team_give_up(&team->policy);
    if (self->size == 1) {
        set_domain(&self->position, domain);
        team_move_to_position(self);
    } else {
        atomic_store_explicit(&team->requested_domains[number], domain + 1, memory_order_relaxed);
        self->flags |= TEAM_REBIND;
    }
    return true;
}

void team_rebind(struct team *team)
{
    struct team_layout *old = team->layout;
    struct team_binding *bindings = heap_alloc_apart(team->size * sizeof *bindings);
    for (unsigned number = 0; number < team->size; number++)
        bindings[number].position = old->bindings[number].position;
    if (policy_team_check_bindings(&team->policy))
        team_choose_bindings(team, bindings);
    for (unsigned number = 0; number < team->size; number++) {
        uint32_t request =
            atomic_exchange_explicit(&team->requested_domains[number], 0, memory_order_relaxed);
        if (request != 0)
            set_domain(&bindings[number].position, request - 1);
    }
    team_layout_destroy(team->retired);
    team->retired = old;
    team->layout = team_layout_create(team, bindings);

    uint32_t singles = atomic_load_explicit(&team_layout_counters(old, 0)->singles, memory_order_relaxed);
    atomic_store_explicit(&team_layout_counters(team->layout, 0)->singles, singles, memory_order_relaxed);
}

static void bind_thread(const struct team_position *position, bool was_bound)
{
    if (position->binding == TOPO_BIND_NOTHING) {
        if (was_bound)
            topo_unbind();
        /* The thread runs anywhere, so its memory is best left to first touch. */
        heap_set_domain(position->domain, -1);
        return;
    }
    if (!atomic_load_explicit(&has_bound, memory_order_relaxed))
        atomic_store_explicit(&has_bound, true, memory_order_relaxed);
    if (position->binding == TOPO_BIND_PLACES)
        topo_bind_to_place(position->affinity.place);
    else if (position->cpu)
        topo_bind_to_cpu(position->cpu - 1);
    else
        topo_bind_to_domain(position->domain);
    team_spin_detect(position->cpu_mates > 0);
    heap_set_domain(position->domain, topo_domains()->items[position->domain].numa_node);
}

static bool key_is_bound(uint64_t position_key)
{
    return position_key >> 48 > TOPO_BIND_NOTHING + 1;
}

void team_move_to_position(struct team_thread *self)
{
    uint64_t before = self->os_thread->position_key;
    self->os_thread->position_key = team_position_key(&self->position);
    bool has_changed = before != self->os_thread->position_key;
    /* Touching another node's node-local memory may have migrated the thread. */
    bool is_elsewhere = job_current && job_current->migration.node() != node_of(self->position.domain);
    if (has_changed || is_elsewhere) {
        /* A forced migration may have brought it already, but only this call assigns it to the node. */
        if (job_current)
            job_current->migration.move(node_of(self->position.domain));
        bind_thread(&self->position, key_is_bound(before));
    }
    task_worker_settle(self->tasks, node_of(self->position.domain));
}

/* A nested team migrates with the member of the spanning team that it descends from. */
static unsigned forced_migration_number(const struct team_thread *self)
{
    if (self->team->policy.ancestor)
        return self->team->policy.ancestor_number;
    return self->team->spans ? self->number : JOB_NO_NUMBER;
}

static bool exceeds_quota(const struct team *team)
{
    unsigned quota_cpus = topo_default_team_size();
    return quota_cpus < topo_cpu_count() && (team->size > quota_cpus || team->active_level > 1);
}

void team_apply_binding(struct team_thread *self)
{
    const struct team_layout *layout = self->team->layout;
    const struct team_binding *binding = &layout->bindings[self->number];
    const struct team_group_plan *group = &layout->groups[binding->group];
    const struct team_site_plan *site = &layout->sites[group->site];
    self->layout = layout;
    self->group = group->shared;
    self->site = group->site;
    self->group_size = group->size;
    self->join_count = group->size - (binding->group == 0);
    self->arrivals = &team_layout_counters(layout, binding->group)->arrivals;
    self->singles = group->site == 0 ? &team_layout_counters(layout, 0)->singles : NULL;
    self->relays =
        group->site != 0 && binding->group == site->first_group && self->number == group->first_thread;
    self->task_pool = site->tasks;
    self->task_slot = binding->task_slot;
    self->position = binding->position;
    if (job_current)
        job_current->migration.register_thread(forced_migration_number(self));
    else
        sync_set_over_quota(exceeds_quota(self->team));
    if (self->team->spans)
        sync_set_spread(layout->site_count > 1);
    if (self->number == 0)
        policy_team_before_move(&self->team->policy);
    team_move_to_position(self);
}

void team_undo_binding(void)
{
    if (atomic_exchange(&has_bound, false))
        topo_unbind();
}
