#!/bin/bash
# Python wheels that bring their own, renamed libgomp share one pool under LD_PRELOAD. See wheels.py.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/full/workloads.sh
. "$TOP_SRCDIR/testsuite/full/workloads.sh"

need_wheels
cat >team.c <<'C'
int team_size(void)
{
    int size = 0;
#pragma omp parallel reduction(+ : size)
    size++;
    return size;
}
C
gcc -fopenmp -shared -fPIC team.c -o team.so

late="import os, numpy
os.environ['OMP_NUM_THREADS'] = '5'
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads as threads
os.environ['OMP_NUM_THREADS'] = '7'
print(threads())"
expect_equal "$(preloaded "$PYTHON" -c "$late")" 5 "the team size that was set before the import"

export OMP_NUM_THREADS=4 OPENBLAS_NUM_THREADS=1
expect_equal "$("$PYTHON" "$FULL/wheels.py" ./team.so | sed -n 1p)" "workers 6" "libgomp's two pools"
expect_equal "$(preloaded OPENPOP_STATS="$STATS" "$PYTHON" "$FULL/wheels.py" ./team.so)" \
    "workers 3
seen $(realpath "$RUNTIME") with 4 threads
limited to 2, in scikit-learn 2
restored to 4" "under the preload"
expect_stats 'any("sklearn" in region["module"] and region["team_size"] == 4 for region in regions)'
