#!/bin/bash
# HetProbe in a fake job, under each setting that changes what a thrashing loop does.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"

# Named, so that no trial comes first.
export OMP_SCHEDULE=hetprobe

for setting in OPENPOP_FALLBACK_SCHEDULE={static,'static,7','dynamic,3',guided} OPENPOP_PLACEMENT=spread \
    OPENPOP_HIERARCHY=false OPENPOP_SPEEDS=1,2,3,4,5,6; do
    echo "+ $setting"
    env "$setting" "$PROGRAMS/runtime/loop/hetprobe_nodes"
done
