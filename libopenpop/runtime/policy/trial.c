#include "runtime/policy/trial.h"

#include "common/base/compiler.h"

#define MS 1e6

/* Two turns of a competing process at their longest. Meetings further apart cost nothing. */
#define COARSE_NS (25 * MS)
/* Another way may cost a long loop dear, so those must be a small part of the recent past. */
#define MOST_COARSE_SHARE 0.25
#define MEMORY_NS (4000 * MS)
#define WINDOW_NS (48 * MS)
#define WINDOW_MEETINGS 12
/* A way takes over if it leads by this much in two rounds. */
#define MARGIN 1.08
/* The rest after a trial doubles each time. */
#define FIRST_REST_NS (1000 * MS)
#define MOST_DOUBLINGS 5U
/* A thread is found spinning only after some 100 us, which is too dear this often. */
#define DEAR_SPIN_PERIOD_NS (0.5 * MS)

static bool is_fine_grained(struct policy_trial *trial, struct policy_meeting meeting)
{
    double took_ns = (double)meeting.took_ns;
    bool fine = took_ns < COARSE_NS * (meeting.spins + 1);
    double kept = MEMORY_NS / (MEMORY_NS + took_ns);
    trial->fine_ns = trial->fine_ns * kept + (fine ? took_ns : 0);
    trial->coarse_ns = trial->coarse_ns * kept + (fine ? 0 : took_ns);
    trial->spins = trial->spins * kept + meeting.spins;
    return trial->coarse_ns < MOST_COARSE_SHARE * (trial->fine_ns + trial->coarse_ns);
}

static enum policy_way following(enum policy_way way)
{
    return (enum policy_way)((way + 1) % POLICY_WAYS);
}

static enum policy_way leader(const struct policy_trial *trial)
{
    enum policy_way found = trial->best;
    for (enum policy_way way = following(trial->best); way != trial->best; way = following(way))
        if (trial->leads[way] > (found == trial->best ? MARGIN : trial->leads[found]))
            found = way;
    return found;
}

static void rest(struct policy_trial *trial)
{
    trial->trying = trial->confirming = false;
    trial->rest_ns = FIRST_REST_NS * (1U << BASE_MIN(trial->rests, MOST_DOUBLINGS));
    trial->rests++;
}

/* A round is a window of the best way so far, and one of each that may still beat it. */
static enum policy_way after_window(struct policy_trial *trial, double rate)
{
    enum policy_way way = trial->way;
    trial->rates[way] = rate;
    double lead = rate / trial->rates[trial->best];
    trial->leads[way] = trial->confirming ? BASE_MIN(trial->leads[way], lead) : lead;
    do
        way = following(way);
    while (way != trial->best && trial->confirming && trial->leads[way] <= MARGIN);
    if (way != trial->best)
        return way;
    trial->confirming = !trial->confirming && leader(trial) != trial->best;
    if (!trial->confirming) {
        trial->best = leader(trial);
        rest(trial);
        trial->trials++;
    }
    return trial->best;
}

/* A window should hold whole steps of the program, so it ends where it began, if that comes again. */
static bool ends_window(const struct policy_trial *trial, const void *site)
{
    unsigned times = site == trial->window_site ? 1 : 3;
    return trial->window_ns >= times * WINDOW_NS && trial->window_meetings >= times * WINDOW_MEETINGS;
}

bool policy_trial_meet(struct policy_trial *trial, struct policy_meeting meeting)
{
    enum policy_way before = trial->way;
    trial->rest_ns -= (double)meeting.took_ns;
    trial->window_ns += (double)meeting.took_ns;
    trial->window_meetings++;
    if (!is_fine_grained(trial, meeting)) {
        /* The way on trial may itself have held the threads up. */
        if (trial->trying)
            rest(trial);
        trial->way = POLICY_WAY_BY_SPEED;
    } else if (!ends_window(trial, meeting.site)) {
        return false;
    } else if (trial->trying) {
        trial->way = after_window(trial, 1e9 * trial->window_meetings / trial->window_ns);
    } else {
        trial->trying = trial->rest_ns <= 0;
        trial->way = trial->best;
    }
    trial->window_ns = trial->window_meetings = 0;
    trial->window_site = meeting.site;
    return trial->way != before;
}

bool policy_trial_regrets_sharing(const struct policy_trial *trial)
{
    return trial->best != POLICY_WAY_BY_SPEED ||
           trial->spins * DEAR_SPIN_PERIOD_NS > trial->fine_ns + trial->coarse_ns;
}
