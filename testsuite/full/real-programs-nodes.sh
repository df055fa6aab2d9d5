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

# scikit-learn sizes its teams by the affinity mask, and by the physical cores that lscpu finds at the origin.
if [[ ${WORKLOADS:-sklearn} == *sklearn* ]] && (($(lscpu --parse=core | grep -v '^#' | sort -u | wc -l) > 1)); then
    unset OMP_NUM_THREADS
    workload_sklearn env >theirs
    workload_sklearn timeout --foreground 300 "$OPENPOP" run -n 2 --placement spread --stats "$STATS" >ours
    cmp theirs ours || fail "with its own team size, sklearn gives another output than on libgomp"
    expect_stats 'nodes[1]["threads"] and nodes[1]["pages_out"]' \
        'any("k_means" in r["module"] and r["team_size"] > 1 and r["decision"] == "all nodes" for r in regions)'
fi
