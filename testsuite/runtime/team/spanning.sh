#!/bin/bash
# Teams on the nodes of a fake job, under each setting that changes their tree.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

SPANNING=$PROGRAMS/runtime/team/spanning

# The tests count messages, so the team must not move of its own accord.
export OPENPOP_PLACEMENT=spread

"$SPANNING"
OPENPOP_HIERARCHY=false "$SPANNING"
OMP_WAIT_POLICY=passive "$SPANNING"
OPENPOP_PLACEMENT=origin "$SPANNING"
OPENPOP_PLACEMENT=origin OMP_PLACES=domains "$SPANNING"
