/* Ranks the findings, and sums them up in a few sentences that a user who reads nothing else can act on. */
#ifndef OPENPOP_REPORT_VERDICT_H
#define OPENPOP_REPORT_VERDICT_H

#include "tools/report/findings.h"

/* Fills in all of `findings`, which starts zeroed. */
void report_verdict_draw(struct findings *findings, const struct profile *profile, size_t most_findings);

#endif
