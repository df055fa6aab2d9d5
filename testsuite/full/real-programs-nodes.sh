#!/bin/bash
# Real programs give the same bytes across nodes as on libgomp, and every node works.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/full/workloads.sh
. "$TOP_SRCDIR/testsuite/full/workloads.sh"

require_cluster
for name in ${WORKLOADS:-primecount clustalo graphicsmagick openblas fftw sklearn}; do
    for nodes in 2 3; do
        export OMP_NUM_THREADS=$nodes
        expect_as_on_libgomp "$name" timeout --foreground 300 "$OPENPOP" run -n $nodes --placement spread --stats "$STATS"
        expect_stats "len(nodes) == $nodes" 'all(n["threads"] and n["faults"] and n["pages_out"] for n in nodes)' \
            'any(region["decision"] == "all nodes" for region in regions)'
    done
done
