#!/bin/bash
# The runtime brings no library into the program's sight, and uses none of the program's.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

own=("$PROGRAMS/runtime/topo/own_hwloc" "$PROGRAMS/runtime/topo/mock-hwloc.so")
export OMP_PLACES=threads
places=$(on_libgomp "${own[@]}" before)
for when in before after; do
    expect_equal "$(preloaded "${own[@]}" $when)" "$places" "the places"
    expect_equal "$(preloaded HWLOC_SYNTHETIC='package:3 core:2 pu:2' "${own[@]}" $when)" 12 "the synthetic places"
done

require_cluster
for when in before after; do
    HWLOC_SYNTHETIC='package:2 core:1 pu:1' "$OPENPOP" run -n 2 --placement spread --stats "$SCRATCH/stats" "${own[@]}" $when
    expect_equal "$(grep -c '"faults": [1-9]' "$SCRATCH/stats")" 2 "the nodes that took part"
done
