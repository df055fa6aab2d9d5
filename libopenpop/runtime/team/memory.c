#include "runtime/team/memory.h"

#include <limits.h>
#include <string.h>

#include "common/base/message.h"
#include "runtime/heap/heap.h"

#define SITE UINT_MAX

/* Apart from the memory that it lists, because touching that can move a thread. */
struct team_node_local {
    struct team_node_local *next;
    void *memory;
    unsigned node;
    unsigned domain; /* or SITE */
};

static struct sync_lock spares_lock;
static struct team_node_local *spares;

static void *or_die(void *memory, size_t size)
{
    if (!memory)
        base_fatal("out of memory: cannot allocate %zu bytes for a team", size);
    return memory;
}

void *team_alloc(size_t size)
{
    size_t unit = job_current ? job_current->page_size : ARCH_CACHE_LINE;
    return memset(or_die(heap_alloc_aligned(unit, BASE_ROUND_UP(size, unit)), size), 0, size);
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

/* Spares the events, which a signal from the last team may still be changing. */
static void wipe(struct team_node_local *anchor)
{
    if (anchor->domain == SITE) {
        memset(anchor->memory, 0, sizeof(struct team_site));
        return;
    }
    struct team_group *group = anchor->memory;
    memset(group, 0, offsetof(struct team_group, event));
    memset(&group->far, 0, sizeof *group - offsetof(struct team_group, far));
}

static struct team_node_local *make(unsigned node, unsigned domain, size_t size)
{
    bool here = !job_current || job_current->migration.node() == node;
    struct team_node_local *anchor = here ? take_spare(node, domain) : NULL;
    if (anchor) {
        wipe(anchor);
        return anchor;
    }
    /* Not from malloc: a leak checker in the program would not see our heap point to it. */
    anchor = or_die(heap_alloc(sizeof *anchor), sizeof *anchor);
    anchor->memory = job_current ? job_current->memory.allocate_local(node, size) : team_alloc(size);
    anchor->node = node;
    anchor->domain = domain;
    return anchor;
}

static void *find_or_make(struct team *team, unsigned node, unsigned domain, size_t size)
{
    for (struct team_node_local *anchor = team->anchors; anchor; anchor = anchor->next)
        if (anchor->node == node && anchor->domain == domain)
            return anchor->memory;
    struct team_node_local *anchor = make(node, domain, size);
    anchor->next = team->anchors;
    team->anchors = anchor;
    return anchor->memory;
}

struct team_group *team_node_local_group(struct team *team, unsigned node, unsigned domain)
{
    return find_or_make(team, node, domain, sizeof(struct team_group));
}

struct team_site *team_node_local_site(struct team *team, unsigned node)
{
    return find_or_make(team, node, SITE, sizeof(struct team_site));
}

void team_node_local_release(struct team *team)
{
    sync_lock_acquire(&spares_lock);
    while (team->anchors) {
        struct team_node_local *anchor = team->anchors;
        team->anchors = anchor->next;
        anchor->next = spares;
        spares = anchor;
    }
    sync_lock_release(&spares_lock);
}

void team_node_local_forget(void)
{
    sync_lock_init(&spares_lock);
    spares = NULL;
}
