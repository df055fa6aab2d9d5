#include "node/collective/node_local.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/collective/rpc.h"

#include <string.h>

#define RANGE_SIZE (UINT64_C(256) << 20)
#define MAPPING_STEP (UINT64_C(256) << 10)

struct post {
    uint64_t to, event;
    uint64_t words[JOB_MAX_POST / sizeof(uint64_t)];
};

struct claim {
    struct collective_rpc_header header;
    uint64_t counter, loop, count;
};

static uint64_t posts;
static uint64_t mapped; /* of this node's range */

static uintptr_t range_of(unsigned node)
{
    return FREESTANDING_NODE_LOCAL + node * RANGE_SIZE;
}

int collective_node_local_node(uintptr_t address)
{
    uintptr_t node = (address - FREESTANDING_NODE_LOCAL) / RANGE_SIZE;
    return node < transport_node_count ? (int)node : -1;
}

static bool is_here(uint64_t address, size_t size, size_t alignment)
{
    return address - range_of(transport_node) <= mapped - size && address % alignment == 0;
}

static void apply_post(const struct post *post, size_t size)
{
    _Atomic uint64_t *to = (_Atomic uint64_t *)post->to;
    for (size_t i = 0; i < size / sizeof *to; i++)
        atomic_store_explicit(&to[i], post->words[i], memory_order_release);
    transport_progress_signal((_Atomic uint32_t *)post->event);
}

static void on_post(const struct transport_message *message)
{
    const struct post *post = message->body;
    size_t size = message->size - offsetof(struct post, words);
    transport_progress_require(message, size <= JOB_MAX_POST && size % sizeof(uint64_t) == 0 &&
                                            (!size || is_here(post->to, size, sizeof(uint64_t))) &&
                                            is_here(post->event, sizeof(uint32_t), sizeof(uint32_t)));
    apply_post(post, size);
}

unsigned collective_node_local_home(const void *address)
{
    int node = collective_node_local_node((uintptr_t)address);
    if (node < 0)
        freestanding_fatal("internal error: 0x%lx is not node-local memory", (uintptr_t)address);
    return (unsigned)node;
}

void collective_node_local_post(struct job_target target, const void *from, size_t size)
{
    struct post post;
    post.to = (uintptr_t)target.to;
    post.event = (uintptr_t)target.event;
    size = BASE_MIN(size, sizeof post.words);
    memcpy(post.words, from, size);
    unsigned node = collective_node_local_home((const void *)target.event);
    if (node == transport_node) {
        apply_post(&post, size);
    } else {
        posts++;
        transport_link_send(node, TRANSPORT_POST, &post, offsetof(struct post, words) + size, NULL, 0);
    }
}

/* Lock held. */
static void apply_notice(const struct job_notice *notice, uint64_t block)
{
    _Atomic uint64_t *word = (_Atomic uint64_t *)(block + notice->word_at);
    for (uint64_t seen = atomic_load(word); seen < notice->value;)
        if (atomic_compare_exchange_weak(word, &seen, notice->value))
            break;
    transport_progress_signal((_Atomic uint32_t *)(block + notice->event_at));
}

/* Lock held. Splits the blocks into parts, and leaves each part to the node of its first block. */
static void pass_on(const struct job_notice *notice, const uint64_t *blocks, size_t count)
{
    for (size_t parts = JOB_FAN_OUT, part; count > 0; parts--, blocks += part, count -= part) {
        part = (count + parts - 1) / parts;
        posts++;
        transport_link_send(collective_node_local_home((const void *)blocks[0]), TRANSPORT_BROADCAST, notice,
                            sizeof *notice, blocks, part * sizeof *blocks);
    }
}

static void on_broadcast(const struct transport_message *message)
{
    const struct job_notice *notice = message->body;
    const uint64_t *blocks = (const uint64_t *)(notice + 1);
    size_t count = (message->size - sizeof *notice) / sizeof *blocks;
    transport_progress_require(message,
                               is_here(blocks[0] + notice->word_at, sizeof(uint64_t), sizeof(uint64_t)) &&
                                   is_here(blocks[0] + notice->event_at, sizeof(uint32_t), sizeof(uint32_t)));
    for (size_t i = 1; i < count; i++) {
        int node = collective_node_local_node(blocks[i]);
        transport_progress_require(message, node >= 0 && node != (int)transport_node);
    }
    pass_on(notice, blocks + 1, count - 1);
    apply_notice(notice, blocks[0]);
}

void collective_node_local_broadcast(struct thread *thread, void *const *blocks, unsigned count,
                                     struct job_notice notice)
{
    uint64_t *others = (uint64_t *)thread->scratch, own = 0;
    size_t other_count = 0;
    for (unsigned i = 0; i < count; i++) {
        if (collective_node_local_home(blocks[i]) == transport_node)
            own = (uintptr_t)blocks[i];
        else
            others[other_count++] = (uintptr_t)blocks[i];
    }
    transport_progress_lock();
    pass_on(&notice, others, other_count);
    if (own)
        apply_notice(&notice, own);
    transport_progress_unlock();
}

uint64_t collective_node_local_posts(void)
{
    return posts;
}

/* The first page of a range has counters of each node's allocated bytes. A node keeps its own, and the origin
 * keeps all of them, for the child of a fork. */
static struct job_chunk_counter *used_bytes(unsigned holder, unsigned node)
{
    return (struct job_chunk_counter *)range_of(holder) + node;
}

static uint64_t size_to_map(uint64_t used)
{
    return BASE_ROUND_UP(coherence_page_size + BASE_MIN(used, RANGE_SIZE - coherence_page_size),
                         MAPPING_STEP);
}

/* Maps only what is allocated, since mappings count against `ulimit -v`. */
static void map_own_range(uint64_t used)
{
    uint64_t size = size_to_map(used);
    if (size > mapped && !freestanding_map_at(range_of(transport_node) + mapped, size - mapped))
        freestanding_check(-ENOMEM, "map the runtime's own memory");
    mapped = BASE_MAX(mapped, size);
}

static uint64_t apply_claim(const struct claim *claim)
{
    struct job_chunk_counter *counter = (struct job_chunk_counter *)claim->counter;
    if (claim->loop < counter->loop)
        return UINT64_MAX;
    if (claim->loop > counter->loop)
        *counter = (struct job_chunk_counter){.loop = claim->loop};
    uint64_t first = counter->next;
    if (__builtin_add_overflow(first, claim->count, &counter->next))
        counter->next = UINT64_MAX;
    if (counter == used_bytes(transport_node, transport_node))
        map_own_range(counter->next);
    return first;
}

static void on_claim(const struct transport_message *message)
{
    const struct claim *claim = message->body;
    transport_progress_require(message,
                               is_here(claim->counter, sizeof(struct job_chunk_counter), sizeof(uint64_t)));
    uint64_t first = apply_claim(claim);
    collective_rpc_reply(message, &first, sizeof first);
}

uint64_t collective_node_local_claim(struct thread *thread, struct job_chunk_counter *counter, uint64_t loop,
                                     uint64_t count)
{
    struct claim claim = {.counter = (uintptr_t)counter, .loop = loop, .count = count};
    unsigned node = collective_node_local_home(counter);
    if (node != transport_node) {
        collective_rpc(thread, node, TRANSPORT_CLAIM, &claim, sizeof claim);
        return thread->reply[0];
    }
    transport_progress_lock();
    uint64_t first = apply_claim(&claim);
    transport_progress_unlock();
    return first;
}

void *collective_node_local_allocate(struct thread *thread, unsigned node, size_t size)
{
    size = BASE_ROUND_UP(size, coherence_page_size);
    uint64_t offset =
        coherence_page_size + collective_node_local_claim(thread, used_bytes(node, node), 0, size);
    if (node != 0)
        collective_node_local_claim(thread, used_bytes(0, node), 0, size);
    if (size > RANGE_SIZE || offset > RANGE_SIZE - size)
        freestanding_fatal("the runtime needs more than %lu MiB of its own on node %u", RANGE_SIZE >> 20,
                           node);
    return (void *)(range_of(node) + offset);
}

void collective_node_local_open(void)
{
    map_own_range(0);
    transport_progress_handle(TRANSPORT_POST, offsetof(struct post, words), on_post);
    transport_progress_handle(TRANSPORT_BROADCAST, sizeof(struct job_notice) + sizeof(uint64_t),
                              on_broadcast);
    transport_progress_handle(TRANSPORT_CLAIM, sizeof(struct claim), on_claim);
}

void collective_node_local_map_others(void)
{
    for (unsigned node = 1; node < transport_node_count; node++)
        freestanding_map_at(range_of(node), size_to_map(used_bytes(0, node)->next));
}
