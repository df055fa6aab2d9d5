#!/bin/bash
# Late and mutually dependent threads on one machine. SEED and ROUNDS choose other runs.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

machine='HWLOC_SYNTHETIC=pack:4 core:2 pu:1'
uneven='OPENPOP_DOMAINS={0},{1:4},{5:3}'
export OMP_MAX_TASK_PRIORITY=1
seed=${SEED:-1}

# progress PROGRAM [NAME=VALUE...]
progress() {
    preloaded "${@:2}" "$PROGRAMS/$1" $((seed++)) "${ROUNDS:-2}"
}

for program in runtime/loop/progress runtime/task/progress; do
    on_libgomp OMP_NUM_THREADS=3 "$PROGRAMS/$program" "$seed" 1
    progress $program OMP_NUM_THREADS=2
    progress $program OMP_NUM_THREADS=3 OMP_WAIT_POLICY=passive
    progress $program OMP_NUM_THREADS=3 OMP_CANCELLATION=true
    progress $program OMP_NUM_THREADS=2 "$machine" 'OPENPOP_DOMAINS={0},{1}'
    progress $program OMP_NUM_THREADS=8 "$machine" "$uneven"
    progress $program OMP_NUM_THREADS=4 OPENPOP_BALANCE=true
done
progress runtime/loop/progress OMP_NUM_THREADS=2 OMP_SCHEDULE=hetprobe
progress runtime/loop/progress OMP_NUM_THREADS=8 OMP_SCHEDULE=hetprobe "$machine" "$uneven"
ROUNDS=1 progress runtime/loop/progress OMP_NUM_THREADS=3 OMP_SCHEDULE=hetprobe "$machine" "$uneven" OPENPOP_SPEEDS=1,2,3
