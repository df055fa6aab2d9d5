#include "work/deal.h"

#include "os/clock.h"
#include "work/pace.h"

#define COUNT_BITS 8
#define NONE_LEFT UINT64_MAX
/* The clock would be much of a quick loop's cost, so it is read only now and then. */
#define UNTIMED_RUNS 15
/* A look at every hand for every chunk would swamp a large team. */
#define WATCHED_HANDS 4U

_Static_assert(WORK_DEAL_MAX_HAND < 1 << COUNT_BITS, "a count stays below the sequence number");

/* Loops use two words in turn, so a member can fetch the next back from those who looked at it, in good time.
 */
static _Atomic uint64_t *hand_for(struct team_thread *member, uint64_t sequence)
{
    return &member->hands[sequence % 2].word;
}

/* The hand of the current loop that has lost `gone` cards, and the reverse. */
static uint64_t word_for(const struct team_loop *loop, uint64_t gone)
{
    return (loop->sequence << COUNT_BITS) + gone;
}

static uint64_t gone_from(const struct team_loop *loop, uint64_t word)
{
    uint64_t full = word_for(loop, 0);
    return word > full ? word - full : 0;
}

/* But for the loop's last, which lies behind those of member `odd`. */
static unsigned cards_of(const struct team_deal *deal, unsigned member)
{
    return deal->rounds + (member < deal->odd);
}

static bool is_quick(const struct team_loop *loop)
{
    return loop->pace->chunk_ns < WORK_QUICK_NS;
}

void work_deal_begin(struct team_thread *self, unsigned tickets)
{
    struct team_loop *loop = &self->loop;
    struct team_deal *deal = &loop->deal;
    loop->sequence++;
    os_cpu_prefetch_to_write(hand_for(self, loop->sequence + 1));
    loop->pace = work_pace_find(loop);
    deal->rounds = (tickets - 1) / self->size;
    deal->odd = (tickets - 1) % self->size;
    deal->emptied = 0;
    deal->played = 0;
    deal->hand = hand_for(self, loop->sequence);
    deal->word = atomic_load_explicit(deal->hand, memory_order_relaxed);
    uint64_t gone = gone_from(loop, deal->word);
    deal->next_word = word_for(loop, gone + 1);
    deal->begin = (gone * self->size + self->number) * loop->chunk;
    deal->step = self->size * loop->chunk;

    bool is_timed = !is_quick(loop) || loop->pace->untimed == 0;
    loop->pace->untimed = is_timed ? UNTIMED_RUNS : loop->pace->untimed - 1;
    deal->began_ns = is_timed ? os_clock_ns() : 0;
    deal->last_word = is_timed ? 0 : word_for(loop, cards_of(deal, self->number));
}

static _Atomic uint64_t *hand_of(const struct team_thread *self, unsigned member)
{
    return hand_for(self->team->members[member], self->loop.sequence);
}

/* The member's lowest card, if it is one of its first `cards`. Relaxed, as a ticket carries no data. */
static uint64_t play(struct team_thread *self, unsigned member, uint64_t cards)
{
    const struct team_loop *loop = &self->loop;
    _Atomic uint64_t *hand = hand_of(self, member);
    uint64_t word = atomic_load_explicit(hand, memory_order_relaxed);
    for (uint64_t card; (card = gone_from(loop, word)) < cards;)
        if (atomic_compare_exchange_weak_explicit(hand, &word, word_for(loop, card + 1), memory_order_relaxed,
                                                  memory_order_relaxed))
            return card * self->size + member;
    return NONE_LEFT;
}

static unsigned member_after(const struct team_thread *self, unsigned distance)
{
    unsigned member = self->number + distance;
    return member < self->size ? member : member - self->size;
}

static uint64_t play_own_first(struct team_thread *self)
{
    struct team_deal *deal = &self->loop.deal;
    while (deal->emptied < self->size) {
        unsigned member = member_after(self, deal->emptied);
        uint64_t ticket = play(self, member, cards_of(deal, member));
        if (ticket != NONE_LEFT)
            return ticket;
        if (++deal->emptied < self->size && self->loop.pace->chunk_ns < WORK_TINY_NS) {
            member = member_after(self, deal->emptied);
            work_pace_give_way(hand_of(self, member), word_for(&self->loop, cards_of(deal, member)));
        }
    }
    return NONE_LEFT;
}

/* Among equals the caller's own, so members that keep step never meet. Only
 * the card that was seen will do: the one behind it may be higher than the caller's own. */
static uint64_t play_furthest_behind(struct team_thread *self)
{
    const struct team_deal *deal = &self->loop.deal;
    for (;;) {
        uint64_t least = NONE_LEFT;
        unsigned chosen = 0;
        for (unsigned distance = 0; distance < BASE_MIN(self->size, WATCHED_HANDS) && least > 0; distance++) {
            unsigned member = member_after(self, distance);
            uint64_t gone =
                gone_from(&self->loop, atomic_load_explicit(hand_of(self, member), memory_order_relaxed));
            if (gone < cards_of(deal, member) && gone < least) {
                least = gone;
                chosen = member;
            }
        }
        if (least == NONE_LEFT)
            return self->size > WATCHED_HANDS ? play_own_first(self) : NONE_LEFT;
        uint64_t ticket = play(self, chosen, least + 1);
        if (ticket != NONE_LEFT)
            return ticket;
    }
}

static uint64_t draw(struct team_thread *self)
{
    const struct team_deal *deal = &self->loop.deal;
    uint64_t ticket = is_quick(&self->loop) ? play_own_first(self) : play_furthest_behind(self);
    return ticket != NONE_LEFT ? ticket : play(self, deal->odd, deal->rounds + 1);
}

bool work_deal_next(struct team_thread *self, struct sched_range *range)
{
    struct team_loop *loop = &self->loop;
    struct team_deal *deal = &loop->deal;
    if (sched_dynamic_chunk(loop->count, loop->chunk, draw(self), range)) {
        deal->played++;
        return true;
    }
    if (deal->began_ns != 0 && deal->played > 0)
        work_pace_note(loop->pace, deal->played, os_clock_ns() - deal->began_ns);
    return false;
}
