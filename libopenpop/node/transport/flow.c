#include "node/transport/flow.h"

#include "common/base/compiler.h"

#include <string.h>

/* A completion costs a wake-up, so only one request in so many asks for it. */
#define SIGNAL_EVERY 32U
/* A post's writes and its note, and one to spare: see rdma.c. */
#define POST_REQUESTS (JOB_FABRIC_MOST_WRITES + 2U)

_Static_assert(SIGNAL_EVERY + POST_REQUESTS <= JOB_FABRIC_REQUESTS, "a full queue has a signalled request");

static uint32_t notes_allowed(const struct transport_flow *flow)
{
    if (flow->requests - flow->completed > JOB_FABRIC_REQUESTS - POST_REQUESTS)
        return 0;
    return JOB_FABRIC_NOTES - (flow->notes_sent - flow->peer.notes);
}

/* The last note is kept for returning notes, or both ends could use theirs up and wait for each other. */
size_t transport_flow_room(const struct transport_flow *flow)
{
    return notes_allowed(flow) > 1 ? flow->rings.size - (flow->own.written - flow->peer.consumed) : 0;
}

bool transport_flow_owes(const struct transport_flow *flow)
{
    if (flow->own.notes - flow->told.notes >= JOB_FABRIC_NOTES / 2)
        return notes_allowed(flow) > 0;
    return flow->own.consumed - flow->told.consumed >= flow->rings.size / 4 && notes_allowed(flow) > 1;
}

static void add_write(struct job_fabric_post *post, struct job_fabric_write write)
{
    struct job_fabric_write *last = post->write_count ? &post->writes[post->write_count - 1] : NULL;
    if (last && !last->is_pinned && !write.is_pinned && last->offset + last->size == write.offset)
        last->size += write.size;
    else
        post->writes[post->write_count++] = write;
}

void transport_flow_put(struct transport_flow *flow, struct job_fabric_post *post, const char *bytes,
                        size_t size, bool is_pinned)
{
    while (size > 0) {
        uint32_t offset = flow->own.written & (flow->rings.size - 1);
        uint32_t part = (uint32_t)BASE_MIN(size, flow->rings.size - offset);
        const char *source = is_pinned ? bytes : memcpy(flow->rings.staging + offset, bytes, part);
        add_write(post, (struct job_fabric_write){source, part, offset, is_pinned});
        post->is_signalled |= is_pinned;
        flow->own.written += part;
        bytes += part;
        size -= part;
    }
}

void transport_flow_seal(struct transport_flow *flow, struct job_fabric_post *post)
{
    post->has_note = true;
    post->note = flow->told = flow->own;
    flow->notes_sent++;
    flow->requests += post->write_count + 1;
    post->ticket = flow->requests;
    post->is_signalled |= flow->requests - flow->signalled >= SIGNAL_EVERY;
    if (post->is_signalled)
        flow->signalled = flow->requests;
}

/* Modulo 2^32. */
static bool is_between(uint32_t least, uint32_t value, uint32_t most)
{
    return value - least <= most - least;
}

bool transport_flow_take_note(struct transport_flow *flow, struct job_fabric_note note)
{
    if (!is_between(flow->peer.written, note.written, flow->told.consumed + flow->rings.size) ||
        !is_between(flow->peer.consumed, note.consumed, flow->told.written) ||
        !is_between(flow->peer.notes, note.notes, flow->notes_sent))
        return false;
    flow->peer = note;
    flow->own.notes++;
    return true;
}
