#include "runtime/team/node_local.h"

#include <limits.h>
#include <string.h>

#include "common/base/message.h"
#include "runtime/heap/apart.h"

#define SITE UINT_MAX

/* This is separate from the memory that it describes, because touching that memory can migrate a thread. */
struct team_node_local {
    struct team_node_local *next;
    void *memory;
    unsigned node;
    unsigned domain; /* or SITE */
};

static struct sync_lock spares_lock;
static struct team_node_local *spares;

static unsigned node_count(void)
{
    return job_current ? job_current->node_count : 1;
}

static size_t site_size(void)
{
    return sizeof(struct team_site) + node_count() * (sizeof(struct team_report) + sizeof(uint64_t));
}

static struct team_node_local *take_spare(unsigned node, unsigned domain)
{
    sync_lock_acquire(&spares_lock);
    struct team_node_local **link = &spares;
    while (*link && ((*link)->node != node || (*link)->domain != domain))
        link = &(*link)->next;
    struct team_node_local *spare = *link;
    if (spare)
        *link = spare->next;
    sync_lock_release(&spares_lock);
    return spare;
}

/* Leaves a group's event alone, because a signal from the last team may still be changing it. */
static void clear(struct team_node_local *block)
{
    if (block->domain == SITE) {
        memset(block->memory, 0, site_size());
        return;
    }
    struct team_group *group = block->memory;
    memset(group, 0, offsetof(struct team_group, event));
    memset(&group->far, 0, sizeof *group - offsetof(struct team_group, far));
}

static struct team_node_local *make(unsigned node, unsigned domain, size_t size)
{
    bool here = !job_current || job_current->migration.node() == node;
    struct team_node_local *block = here ? take_spare(node, domain) : NULL;
    if (block) {
        clear(block);
        return block;
    }
    /* Not from malloc, because a leak checker does not see the pointers in the runtime's heap. */
    block = heap_alloc(sizeof *block);
    if (!block)
        base_fatal("out of memory: cannot allocate %zu bytes for a team", sizeof *block);
    block->memory = job_current ? job_current->memory.allocate_local(node, size) : heap_alloc_apart(size);
    block->node = node;
    block->domain = domain;
    return block;
}

static void *find_or_make(struct team *team, unsigned node, unsigned domain, size_t size)
{
    for (struct team_node_local *block = team->node_local; block; block = block->next)
        if (block->node == node && block->domain == domain)
            return block->memory;
    struct team_node_local *block = make(node, domain, size);
    block->next = team->node_local;
    team->node_local = block;
    return block->memory;
}

struct team_group *team_node_local_group(struct team *team, unsigned node, unsigned domain)
{
    return find_or_make(team, node, domain, sizeof(struct team_group));
}

struct team_site *team_node_local_site(struct team *team, unsigned node)
{
    return find_or_make(team, node, SITE, site_size());
}

_Atomic uint64_t *team_node_local_offers(struct team_site *site)
{
    return (_Atomic uint64_t *)&site->reports[node_count()];
}

void team_node_local_release(struct team *team)
{
    /* Arrivals go up the tree, so a post or a broadcast that took another way may still be under way. */
    if (team->spans && node_count() > 2)
        return;
    sync_lock_acquire(&spares_lock);
    while (team->node_local) {
        struct team_node_local *block = team->node_local;
        team->node_local = block->next;
        block->next = spares;
        spares = block;
    }
    sync_lock_release(&spares_lock);
}

void team_node_local_after_fork(void)
{
    sync_lock_init(&spares_lock);
    spares = NULL;
}
