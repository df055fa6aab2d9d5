#include "tools/report/tally.h"

#include "tools/report/table.h"

void report_tally_add(struct tally *tally, enum cause cause, bool write, uint64_t ns)
{
    tally->faults++;
    tally->writes += write;
    tally->ns += (double)ns;
    tally->cause_ns[cause] += (double)ns;
}

enum cause report_tally_main_cause(const struct tally *tally)
{
    enum cause most = CAUSE_FALSE;
    for (enum cause cause = CAUSE_FALSE; cause < CAUSE_UNKNOWN; cause++) {
        if (tally->cause_ns[cause] > tally->cause_ns[most])
            most = cause;
    }
    if (tally->cause_ns[CAUSE_FIRST] >= tally->cause_ns[most] + tally->cause_ns[CAUSE_UNKNOWN])
        return CAUSE_FIRST;
    return tally->cause_ns[most] > 0 ? most : CAUSE_UNKNOWN;
}

const char *report_tally_cause_name(enum cause cause)
{
    static const char *const names[CAUSES] = {
        [CAUSE_FIRST] = "first transfer", [CAUSE_FALSE] = "false sharing",    [CAUSE_TRUE] = "true sharing",
        [CAUSE_FLOW] = "exchange",        [CAUSE_SPLIT] = "different splits", [CAUSE_SERIAL] = "serial code",
        [CAUSE_RUNTIME] = "runtime",      [CAUSE_MOVED] = "moved thread",     [CAUSE_UNKNOWN] = "unknown",
    };
    return names[cause];
}

int report_tally_by_cost(const void *left, const void *right)
{
    const struct tally *a = *(const struct tally *const *)left, *b = *(const struct tally *const *)right;
    return a->ns != b->ns ? TABLE_ORDER(b->ns, a->ns) : TABLE_ORDER(b->faults, a->faults);
}

void report_tally_vote(struct vote *vote, const struct object *object)
{
    if (vote->lead == 0 && vote->object != object)
        *vote = (struct vote){.object = object};
    vote->faults += vote->object == object;
    vote->lead += vote->object == object ? 1 : -1;
}
