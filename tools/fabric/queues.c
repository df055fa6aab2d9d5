#include "tools/fabric/queues.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/base/compiler.h"
#include "tools/fabric/verbs.h"

#define POLLED_AT_ONCE 16

/* A request's id, since a completion with an error has no valid opcode. Above these lies a receive's slot, or
 * a send's ticket. */
#define ID_PEER 0xffffU
#define ID_RECEIVE 0x10000U

/* Registered. A slot is reused only when the credits show that the peer has had it. */
struct notes {
    struct job_fabric_note incoming[JOB_FABRIC_NOTES], outgoing[JOB_FABRIC_NOTES];
};

static struct fabric_shape shape;
static struct ibv_pd *domain;
static struct ibv_mr *incoming; /* the rings; only these are open to the peers */
static struct ibv_mr *outgoing; /* the staging rings, and then the notes */
static char *views;             /* each ring twice */

static struct channel {
    struct ibv_comp_channel *events;
    struct ibv_cq *queue;
    struct ibv_mr *pinned;
} channels[JOB_MAX_SHARDS];

static size_t link_count(void)
{
    return (size_t)(shape.node_count - 1) * shape.channel_count;
}

/* Of the link's memory. This node has none for itself. */
static size_t index_of(unsigned channel, unsigned peer)
{
    return (size_t)channel * (shape.node_count - 1) + peer - (peer > shape.node);
}

static struct notes *notes_of(unsigned channel, unsigned peer)
{
    return (struct notes *)((char *)outgoing->addr + link_count() * shape.ring_size) +
           index_of(channel, peer);
}

static struct fabric_link *link_of(unsigned channel, unsigned peer)
{
    return &fabric_verbs.links[channel * shape.node_count + peer];
}

static struct ibv_mr *make_region(size_t size, int sharing, int access, struct job_fabric_text *why)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    struct ibv_mr *region =
        memory == MAP_FAILED ? NULL : fabric_verbs.ibv_reg_mr(domain, memory, size, access);
    if (memory == MAP_FAILED)
        fabric_say(why, "%zu KiB of buffers cannot be mapped: %s", size >> 10, strerror(errno));
    else if (!region)
        fabric_say(why, "%zu KiB cannot be registered (%s): see 'ulimit -l'", size >> 10, strerror(errno));
    return region;
}

/* With an old size of 0, mremap maps shared pages once more. */
static bool map_views(void)
{
    size_t size = shape.ring_size;
    views = mmap(NULL, 2 * link_count() * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; views != MAP_FAILED && i < 2 * link_count(); i++) {
        if (mremap((char *)incoming->addr + i / 2 * size, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED,
                   views + i * size) == MAP_FAILED)
            return false;
    }
    return views != MAP_FAILED;
}

static bool open_channel(unsigned channel)
{
    struct channel *own = &channels[channel];
    struct ibv_context *device = fabric_verbs.device;
    /* Room for all that can be posted, since an overrun ruins the queue. */
    int entries = (int)((shape.node_count - 1) * (JOB_FABRIC_REQUESTS + JOB_FABRIC_NOTES));
    int vector = (int)channel % BASE_MAX(device->num_comp_vectors, 1);
    own->events = fabric_verbs.ibv_create_comp_channel(device);
    if (own->events && fcntl(own->events->fd, F_SETFL, O_NONBLOCK) == 0)
        own->queue = fabric_verbs.ibv_create_cq(device, entries, NULL, own->events, vector);
    return own->queue && ibv_req_notify_cq(own->queue, false) == 0;
}

bool fabric_queues_open(const struct fabric_shape *given, struct job_fabric_text *why)
{
    shape = *given;
    domain = fabric_verbs.ibv_alloc_pd(fabric_verbs.device);
    if (!domain)
        return fabric_say(why, "the device gives no protection domain: %s", strerror(errno));
    size_t size = link_count() * shape.ring_size;
    outgoing =
        make_region(size + link_count() * sizeof(struct notes), MAP_PRIVATE, IBV_ACCESS_LOCAL_WRITE, why);
    if (outgoing)
        incoming = make_region(size, MAP_SHARED, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE, why);
    if (!incoming)
        return false;
    if (!map_views())
        return fabric_say(why, "its rings cannot be mapped: %s", strerror(errno));
    for (unsigned channel = 0; channel < shape.channel_count; channel++)
        if (!open_channel(channel))
            return fabric_say(why, "the device gives no completion queue: %s", strerror(errno));
    return true;
}

static int post_receive(unsigned channel, unsigned peer, uint64_t slot)
{
    struct ibv_sge part = {(uintptr_t)&notes_of(channel, peer)->incoming[slot],
                           sizeof(struct job_fabric_note), outgoing->lkey};
    struct ibv_recv_wr request = {.wr_id = slot << 32 | ID_RECEIVE | peer, .sg_list = &part, .num_sge = 1};
    struct ibv_recv_wr *refused;
    return abs(ibv_post_recv(link_of(channel, peer)->id->qp, &request, &refused));
}

int fabric_queues_open_link(unsigned channel, unsigned peer, struct fabric_target *own)
{
    struct fabric_link *link = link_of(channel, peer);
    struct ibv_qp_init_attr wanted = {.send_cq = channels[channel].queue,
                                      .recv_cq = channels[channel].queue,
                                      .cap = {.max_send_wr = JOB_FABRIC_REQUESTS,
                                              .max_recv_wr = JOB_FABRIC_NOTES,
                                              .max_send_sge = 1,
                                              .max_recv_sge = 1},
                                      .qp_type = IBV_QPT_RC};
    if (fabric_verbs.rdma_create_qp(link->id, domain, &wanted) != 0)
        return errno;
    /* What the device offers unasked; some refuse a request for any. */
    link->most_inline = wanted.cap.max_inline_data;
    *own = (struct fabric_target){.address =
                                      (uintptr_t)incoming->addr + index_of(channel, peer) * shape.ring_size,
                                  .key = incoming->rkey};
    int error = 0;
    for (unsigned slot = 0; slot < JOB_FABRIC_NOTES && !error; slot++)
        error = post_receive(channel, peer, slot);
    return error;
}

struct job_fabric_rings fabric_queues_rings(unsigned channel, unsigned peer)
{
    size_t offset = index_of(channel, peer) * shape.ring_size;
    return (struct job_fabric_rings){views + 2 * offset, (char *)outgoing->addr + offset, shape.ring_size};
}

int fabric_queues_descriptor(unsigned channel)
{
    return channels[channel].events->fd;
}

/* Events need acknowledging only before their queue is destroyed, which these never are. */
bool fabric_queues_rearm(unsigned channel)
{
    struct ibv_cq *queue;
    void *context;
    if (fabric_verbs.ibv_get_cq_event(channels[channel].events, &queue, &context) != 0)
        return errno == EAGAIN;
    return ibv_req_notify_cq(queue, false) == 0;
}

static struct job_fabric_completion completion_of(unsigned channel, const struct ibv_wc *entry)
{
    struct job_fabric_completion done = {.peer = entry->wr_id & ID_PEER,
                                         .is_note = entry->wr_id & ID_RECEIVE,
                                         .ticket = (uint32_t)(entry->wr_id >> 32)};
    if (entry->status != IBV_WC_SUCCESS) {
        done.error = fabric_verbs.ibv_wc_status_str(entry->status);
    } else if (done.is_note) {
        done.note = notes_of(channel, done.peer)->incoming[done.ticket];
        if (entry->byte_len != sizeof done.note)
            done.error = "a note of another size";
        else if (post_receive(channel, done.peer, done.ticket) != 0)
            done.error = "the device refuses a receive";
    }
    return done;
}

int fabric_queues_poll(unsigned channel, struct job_fabric_completion completions[], int most)
{
    struct ibv_wc entries[POLLED_AT_ONCE];
    int count = ibv_poll_cq(channels[channel].queue, BASE_MIN(most, POLLED_AT_ONCE), entries);
    for (int i = 0; i < count; i++)
        completions[i] = completion_of(channel, &entries[i]);
    return count;
}

/* A write with immediate data would save the note, but iWARP has none. */
int fabric_queues_post(unsigned channel, unsigned peer, const struct job_fabric_post *post)
{
    struct fabric_link *link = link_of(channel, peer);
    struct ibv_sge parts[JOB_FABRIC_MOST_WRITES + 1];
    struct ibv_send_wr requests[JOB_FABRIC_MOST_WRITES + 1], *refused;
    unsigned count = 0;
    for (const struct job_fabric_write *write = post->writes; count < post->write_count; write++, count++) {
        const struct ibv_mr *region = write->is_pinned ? channels[channel].pinned : outgoing;
        parts[count] = (struct ibv_sge){(uintptr_t)write->bytes, write->size, region->lkey};
        requests[count] = (struct ibv_send_wr){
            .opcode = IBV_WR_RDMA_WRITE,
            .wr.rdma = {.remote_addr = link->target.address + write->offset, .rkey = link->target.key}};
    }
    if (post->has_note) {
        struct job_fabric_note *note =
            &notes_of(channel, peer)->outgoing[link->notes_sent++ % JOB_FABRIC_NOTES];
        *note = post->note;
        parts[count] = (struct ibv_sge){(uintptr_t)note, sizeof *note, outgoing->lkey};
        requests[count++] = (struct ibv_send_wr){.opcode = IBV_WR_SEND,
                                                 .send_flags = post->is_signalled ? IBV_SEND_SIGNALED : 0};
    }
    for (unsigned i = 0; i < count; i++) {
        requests[i].wr_id = (uint64_t)post->ticket << 32 | peer;
        requests[i].next = i + 1 < count ? &requests[i + 1] : NULL;
        requests[i].sg_list = &parts[i];
        /* mlx5 takes a part of length 0 for one of 2 GiB. */
        requests[i].num_sge = parts[i].length > 0;
        if (parts[i].length > 0 && parts[i].length <= link->most_inline)
            requests[i].send_flags |= IBV_SEND_INLINE;
    }
    return count ? abs(ibv_post_send(link->id->qp, requests, &refused)) : 0;
}

bool fabric_queues_pin(unsigned channel, const void *bytes, size_t size)
{
    channels[channel].pinned = fabric_verbs.ibv_reg_mr(domain, (void *)bytes, size, 0);
    return channels[channel].pinned != NULL;
}

void fabric_queues_unpin(unsigned channel)
{
    fabric_verbs.ibv_dereg_mr(channels[channel].pinned);
}
