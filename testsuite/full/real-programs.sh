#!/bin/bash
# Real programs give the same bytes as on libgomp, and this runtime runs their regions.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/full/workloads.sh
. "$TOP_SRCDIR/testsuite/full/workloads.sh"

(($(nproc) > 1)) || skip "some of the programs use no more threads than CPUs"
preload=(env LD_PRELOAD="$RUNTIME" OPENPOP_STATS="$STATS")

for name in ${WORKLOADS:-primecount clustalo graphicsmagick openblas fftw sklearn}; do
    export OMP_NUM_THREADS=2
    expect_as_on_libgomp "$name" "${preload[@]}"
    expect_as_on_libgomp "$name" "${preload[@]}" LD_PRELOAD="$LIBDIR/libopenpop-malloc.so" \
        HWLOC_SYNTHETIC='pack:2 core:1 pu:1' OPENPOP_DOMAINS=socket
done
