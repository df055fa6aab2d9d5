# shellcheck shell=bash disable=SC2034
# Sourced by the scripts that compare with libgomp. Their first argument is the build folder.
set -euo pipefail

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

[[ $# -ge 1 ]] || die "usage: ${0##*/} BUILD_DIR"
OPENPOP=$1/bin/openpop
PRICING=$1/benchmarks/kernels/pricing
[[ -x $OPENPOP && -x $PRICING ]] || die "'$1' holds no bin/openpop or benchmarks/kernels/pricing: run make there first"

# The caller's settings must not change what is compared.
for name in "${!OMP_@}" "${!GOMP_@}" "${!OPENPOP_@}"; do unset "$name"; done

# The numbers of the CPUs that this process may use.
read -ra CPUS < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0)))') || die "needs python3"

# Sets FAST and SLOW to two CPUs, and ON_BOTH to a command that takes settings and a program.
take_two_cpus() {
    [[ ${#CPUS[@]} -ge 2 ]] || die "needs two CPUs, and may use only ${#CPUS[@]}"
    # Neighbouring numbers are seldom two threads of one core.
    FAST=${CPUS[0]}
    SLOW=${CPUS[1]}
    ON_BOTH=(taskset -c "$FAST,$SLOW" env)
}

# A spinning process takes half of SLOW, in slices of a few milliseconds. It ends with the script.
halve_second_cpu() {
    # shellcheck disable=SC2016
    taskset -c "$SLOW" bash -c 'while [[ -d /proc/$1 ]]; do for ((i = 0; i < 10000; i++)); do :; done; done' - $$ &
    SPINNER=$!
    trap 'kill "$SPINNER"' EXIT
}

# expect_same_output BASELINE CANDIDATE: two shell commands.
expect_same_output() {
    local wanted found
    wanted=$(bash -c "$1")
    found=$(bash -c "$2")
    [[ $found == "$wanted" ]] || die "the results differ: '$found' from $2, but '$wanted' from $1"
}
