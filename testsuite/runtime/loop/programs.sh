#!/bin/bash
# Work sharing, in teams of every shape.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/teams.sh
. "$TOP_SRCDIR/testsuite/support/teams.sh"

for program in sweep order constructs; do
    in_every_team "$PROGRAMS/runtime/loop/$program"
    for schedule in static,3 guided,2 auto hetprobe; do
        preloaded OMP_NUM_THREADS=3 OMP_SCHEDULE=$schedule "$PROGRAMS/runtime/loop/$program"
    done
done
in_every_team OMP_CANCELLATION=true "$PROGRAMS/runtime/loop/cancel"
in_every_team OMP_CANCELLATION=true "$PROGRAMS/runtime/loop/rare"
for threads in 2 5; do
    preloaded OMP_NUM_THREADS=$threads OPENPOP_HIERARCHY=false "$PROGRAMS/runtime/loop/balance"
done
