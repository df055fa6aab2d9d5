#!/bin/bash
# Regions, in teams of every shape.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/teams.sh
. "$TOP_SRCDIR/testsuite/support/teams.sh"

in_every_team "$PROGRAMS/runtime/team/regions"
preloaded OMP_NUM_THREADS=4 OMP_CANCELLATION=true "$PROGRAMS/runtime/team/regions"
preloaded OMP_NUM_THREADS=2 OMP_WAIT_POLICY=active "$PROGRAMS/runtime/team/regions"
