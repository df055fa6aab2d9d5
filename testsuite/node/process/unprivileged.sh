#!/bin/bash
# A job needs no privilege. Run by anyone but root, the other tests show that themselves.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
require_cluster

((EUID == 0)) || skip "not run as root"
mkdir "$SCRATCH/lib"
cp -a "$TOP_BUILDDIR/bin" "$PROGRAMS/node/coherence/sharing" "$SCRATCH"
cp -a "$LIBDIR" "$SCRATCH/lib"
chmod -R a+rX "$SCRATCH"
cd "$SCRATCH"
for nodes in 2 3 4; do
    for case in atomics interleaved; do
        OPENPOP_MPROTECT=$((nodes == 3)) setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps=-all \
            bin/openpop run -n $nodes --placement spread ./sharing $case
    done
done
