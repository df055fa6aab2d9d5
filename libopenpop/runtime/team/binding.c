#include "runtime/team/binding.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "runtime/heap/heap.h"
#include "runtime/team/host.h"
#include "runtime/team/memory.h"
#include "runtime/team/signal.h"
#include "runtime/team/spin.h"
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
        position.seat.partition_count = topo_places()->count;
        position.domain = topo_places()->items[0].domain;
    }
    return position;
}

/* Narrows the partition to the run of places, around its own, that lie on the same node. */
static struct topo_position within_node(struct topo_position seat)
{
    const struct topo_place *places = topo_places()->items;
    unsigned first = seat.place;
    unsigned end = first + 1;
    while (first > seat.partition_first && places[first - 1].node == places[seat.place].node)
        first--;
    while (end < seat.partition_first + seat.partition_count && places[end].node == places[seat.place].node)
        end++;
    return (struct topo_position){seat.place, first, end - first};
}

static void move_position(struct team_position *position, unsigned domain)
{
    position->domain = domain;
    position->binding = TOPO_BIND_DOMAINS;
    position->cpu = position->cpu_mates = 0;
}

/* Takes a position to `domain`, on another node. It keeps its place, and prefers a domain there whose CPUs
 * have the same numbers. */
static void displace(struct team_position *position, unsigned domain)
{
    if (position->binding != TOPO_BIND_PLACES) {
        move_position(position, domain);
        return;
    }
    const struct topo_domains *domains = topo_domains();
    const struct settings_cpus *cpus = &topo_places()->items[position->seat.place].cpus;
    unsigned holder = topo_domain_holding(domains, node_of(domain), cpus);
    position->domain = settings_cpus_shared(cpus, &domains->items[holder].cpus) > 0 ? holder : domain;
}

/* By the team's binding policy and its parent's position. */
static struct team_position choose_position(const struct team *team, unsigned number)
{
    struct team_position position = team->parent_position;
    if (team->size == 1)
        return position;
    position.cpu = position.cpu_mates = 0;
    if (position.binding == TOPO_BIND_PLACES) {
        struct topo_position parent =
            job_current && !team->spans ? within_node(position.seat) : position.seat;
        position.seat = topo_assign_position(team->bind, parent, team->size, number);
        position.domain = topo_places()->items[position.seat.place].domain;
        /* Placement may have taken the parent off its place's node. */
        if (!team->spans && node_of(position.domain) != node_of(team->parent_position.domain))
            displace(&position, team->parent_position.domain);
    } else {
        struct topo_domains domains = *topo_domains();
        if (!team->spans)
            domains.node_count = 1; /* which keeps the team on its home's node */
        position.domain = topo_assign_domain(&domains, position.domain, team->size, number);
    }
    return position;
}

void team_choose_bindings(struct team *team, struct team_binding *seats)
{
    struct policy_binding *chosen = base_alloc(team->size, sizeof *chosen);
    for (unsigned number = 0; number < team->size; number++) {
        seats[number].position = choose_position(team, number);
        chosen[number].domain = seats[number].position.domain;
    }
    if (team->size > 1)
        policy_team_bind(&team->policy, team->size, chosen);
    for (unsigned number = 0; number < team->size; number++) {
        struct team_position *position = &seats[number].position;
        if (position->domain != chosen[number].domain)
            displace(position, chosen[number].domain);
        position->cpu = chosen[number].cpu;
        position->cpu_mates = chosen[number].cpu_mates;
    }
    free(chosen);
}

static uint64_t weight_of(const struct team *team, unsigned number)
{
    const struct team_position *position = &team->layout->seats[number].position;
    return policy_team_weight((struct policy_binding){position->domain, position->cpu, position->cpu_mates});
}

void team_weigh_members(struct team *team)
{
    team->reseated = false;
    heap_free(team->weights);
    team->weights = NULL;
    unsigned alike = 1;
    while (alike < team->size && weight_of(team, alike) == weight_of(team, 0))
        alike++;
    if (alike == team->size)
        return;
    team->weights = team_alloc((team->size + 1) * sizeof *team->weights);
    for (unsigned number = 0; number < team->size; number++)
        team->weights[number + 1] = team->weights[number] + weight_of(team, number);
}

void team_meet_on_trial(struct team_thread *self, const void *site)
{
    if (policy_balancer_meet(site, team_spin_take_count(), team_icvs(self)->dynamic))
        self->flags |= TEAM_RESEAT;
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
        move_position(&self->position, domain);
        team_settle(self);
    } else {
        atomic_store_explicit(&team->wishes[number], domain + 1, memory_order_relaxed);
        self->flags |= TEAM_RESEAT;
    }
    return true;
}

void team_reseat(struct team *team)
{
    struct team_layout *old = team->layout;
    struct team_binding *seats = team_alloc(team->size * sizeof *seats);
    for (unsigned number = 0; number < team->size; number++)
        seats[number].position = old->seats[number].position;
    if (policy_team_check_bindings(&team->policy))
        team_choose_bindings(team, seats);
    for (unsigned number = 0; number < team->size; number++) {
        uint32_t wish = atomic_exchange_explicit(&team->wishes[number], 0, memory_order_relaxed);
        if (wish != 0)
            move_position(&seats[number].position, wish - 1);
    }
    team_layout_destroy(team->retired);
    team->retired = old;
    team->layout = team_layout_create(team, seats);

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
        topo_bind_to_place(position->seat.place);
    else if (position->cpu)
        topo_bind_to_cpu(position->cpu - 1);
    else
        topo_bind_to_domain(position->domain);
    team_spin_detect(position->cpu_mates > 0);
    heap_set_domain(position->domain, topo_domains()->items[position->domain].numa_node);
}

void team_settle(struct team_thread *self)
{
    uint64_t before = self->host->settled;
    self->host->settled = team_position_key(&self->position);
    /* Touching another node's anchored memory may have moved it. */
    bool astray = job_current && job_current->migration.node() != node_of(self->position.domain);
    /* Even if it is there already: a summons may have brought it, and only this call makes the node its own.
     */
    if (astray || (job_current && before != self->host->settled))
        job_current->migration.move(node_of(self->position.domain));
    if (astray || before != self->host->settled)
        bind_thread(&self->position, before >> 48 > TOPO_BIND_NOTHING + 1);
    task_worker_settle(self->tasks, node_of(self->position.domain));
}

static unsigned summons_number(const struct team_thread *self)
{
    if (self->team->follows)
        return team_spanning_ancestor(self->team)->number;
    return self->team->spans ? self->number : JOB_NO_NUMBER;
}

static bool exceeds_quota(const struct team *team)
{
    unsigned worth = topo_default_team_size();
    return worth < topo_cpu_count() && (team->size > worth || team->active_level > 1);
}

void team_apply_binding(struct team_thread *self)
{
    const struct team_layout *layout = self->team->layout;
    const struct team_binding *seat = &layout->seats[self->number];
    const struct team_group_plan *group = &layout->groups[seat->group];
    const struct team_site_plan *site = &layout->sites[group->site];
    self->layout = layout;
    self->group = group->shared;
    self->site = group->site;
    self->quorum = group->size;
    self->join_quorum = group->size - (seat->group == 0);
    self->arrivals = &team_layout_counters(layout, seat->group)->arrivals;
    self->singles = group->site == 0 ? &team_layout_counters(layout, 0)->singles : NULL;
    self->relays =
        group->site != 0 && seat->group == site->first_group && self->number == group->first_thread;
    self->task_pool = site->tasks;
    self->task_slot = seat->task_slot;
    self->position = seat->position;
    if (job_current)
        job_current->migration.enlist(summons_number(self));
    else
        sync_set_over_quota(exceeds_quota(self->team));
    if (self->team->spans)
        sync_set_spread(layout->site_count > 1);
    if (self->number == 0)
        policy_team_before_move(&self->team->policy);
    team_settle(self);
}

void team_change_binding(struct team_thread *self)
{
    team_apply_binding(self);
    task_implicit_reslot(self->tasks, self->task_pool, self->task_slot);
}

void team_undo_binding(void)
{
    if (atomic_exchange(&has_bound, false))
        topo_unbind();
}
