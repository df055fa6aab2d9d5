/* A race between two members of a dealt loop, staged on one thread. */
#include <signal.h>
#include <sys/mman.h>

#include "support/unit.h"
#include "work/deal.h"

enum {
    MEMBERS = 2,
    TICKETS = 8
};

static struct team_thread *members[MEMBERS];
static volatile uint64_t overtaking_ticket = UINT64_MAX;

static uint64_t next_ticket(unsigned number)
{
    struct sched_range range;
    return work_deal_next(members[number], &range) ? range.begin : UINT64_MAX;
}

/* Member 0 has looked at member 1's hand, and is about to play from it. */
static void overtake(int signal)
{
    (void)signal;
    mprotect(members[1], sizeof *members[1], PROT_READ | PROT_WRITE);
    overtaking_ticket = next_ticket(1);
}

/* If member 0 ran ticket 3, and that waited for 2, all members could end up waiting. */
static void no_member_passes_its_own_hand(void **state)
{
    (void)state;
    static struct team team = {.members = members};
    for (unsigned number = 0; number < MEMBERS; number++) {
        members[number] =
            mmap(NULL, sizeof *members[number], PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_ptr_not_equal(members[number], MAP_FAILED);
        *members[number] = (struct team_thread){
            .team = &team, .number = number, .size = MEMBERS, .loop = {.count = TICKETS, .chunk = 1}};
        work_deal_begin(members[number], TICKETS);
    }
    assert_int_equal(next_ticket(0), 0);
    assert_int_equal(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = overtake}, NULL), 0);
    assert_int_equal(mprotect(members[1], sizeof *members[1], PROT_READ), 0);
    assert_int_equal(next_ticket(0), 2);
    assert_int_equal(overtaking_ticket, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_member_passes_its_own_hand)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
