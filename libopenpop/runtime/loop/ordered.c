#include "runtime/loop/ordered.h"

#include "common/base/sanitizer.h"
#include "runtime/sync/event.h"

/* With fewer chunks for each member, allocating separate turns does not pay. */
#define MIN_CHUNKS_EACH 16
#define MAX_TURNS 256

struct loop_padded_turn {
    struct loop_turn turn;
    char gap[ARCH_CACHE_LINE - sizeof(struct loop_turn)];
};

void loop_ordered_begin(struct team_thread *self)
{
    struct loop *loop = loop_of(self);
    struct loop_ordered *order = &loop->order;
    order->turns = NULL;
    if (job_current || self->size == 1 || loop->chunk == 0 ||
        loop->count / loop->chunk < (uint64_t)MIN_CHUNKS_EACH * self->size)
        return;
    unsigned count = 2;
    while (count < BASE_MIN(self->size, MAX_TURNS))
        count *= 2;
    order->mask = count - 1;
    order->turns = team_slot_memory(loop->slot, TEAM_SLOT_ORDERED, count * sizeof *order->turns, NULL, NULL);
}

/* Several chunks may share a turn. That is safe, because its value only rises, and reaches a chunk only
 * after all lower chunks have passed. */
static struct loop_turn *turn_of(const struct loop *loop, uint64_t iteration)
{
    const struct loop_ordered *order = &loop->order;
    return order->turns ? &order->turns[iteration / loop->chunk & order->mask].turn
                        : &loop_shared(loop)->turn;
}

void loop_ordered_begin_chunk(struct team_thread *self, struct loop_range chunk)
{
    struct loop_ordered *order = &loop_of(self)->order;
    order->chunk = chunk;
    order->left = loop_range_size(chunk);
    order->from = turn_of(loop_of(self), chunk.begin);
    order->to = turn_of(loop_of(self), chunk.end);
}

static void await_turn(const struct loop_ordered *order)
{
    sync_progress_wait(&order->from->reached, order->chunk.begin, &order->from->event);
    base_sanitizer_acquire(order->from);
}

static void pass_turn(struct loop_ordered *order)
{
    order->left = 0;
    base_sanitizer_release(order->to);
    sync_progress_set(&order->to->reached, order->chunk.end, &order->to->event);
}

void loop_ordered_end_chunk(struct team_thread *self)
{
    struct loop_ordered *order = &loop_of(self)->order;
    /* Some iteration skipped its ordered region. */
    if (order->left > 0) {
        await_turn(order);
        pass_turn(order);
    }
}

void loop_ordered_enter(struct team_thread *self)
{
    const struct loop_ordered *order = &loop_of(self)->order;
    if (order->left == 0)
        return;
    await_turn(order);
    if (order->left == 1)
        arch_cpu_prefetch_to_write(order->to);
}

/* After the chunk's last ordered region the next may start, while the rest of this iteration runs. */
void loop_ordered_leave(struct team_thread *self)
{
    struct loop_ordered *order = &loop_of(self)->order;
    if (order->left > 0 && --order->left == 0)
        pass_turn(order);
}
