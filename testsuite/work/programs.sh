#!/bin/bash
# Work sharing, in teams of every shape.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/teams.sh
. "$TOP_SRCDIR/testsuite/support/teams.sh"

for program in sweep order constructs; do
    in_every_team "$PROGRAMS/work/$program"
    for schedule in static,3 guided,2 auto hetprobe; do
        preloaded OMP_NUM_THREADS=3 OMP_SCHEDULE=$schedule "$PROGRAMS/work/$program"
    done
done
in_every_team OMP_CANCELLATION=true "$PROGRAMS/work/cancel"
in_every_team OMP_CANCELLATION=true "$PROGRAMS/work/rare"
for threads in 2 5; do
    preloaded OMP_NUM_THREADS=$threads OPENPOP_HIERARCHY=false "$PROGRAMS/work/balance"
done
