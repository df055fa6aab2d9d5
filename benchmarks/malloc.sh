#!/bin/bash
# Compares libopenpop-malloc.so with glibc's malloc: malloc.sh BUILD_DIR [ROUNDS [WORKLOAD...]]
# The runtime is loaded both times. The two take turns, and each figure is the median over the rounds.
set -euo pipefail
export LC_ALL=C

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

[[ $# -ge 1 ]] || die "usage: ${0##*/} BUILD_DIR [ROUNDS [WORKLOAD...]]"
program=$1/benchmarks/malloc
library=$1/lib/openpop/libopenpop-malloc.so
[[ -x $program && -f $library ]] || die "'$1' holds no benchmarks/malloc or libopenpop-malloc.so: run make there first"
rounds=${2:-5}
[[ $rounds =~ ^[1-9][0-9]{0,2}$ ]] || die "'$rounds' is not a number of rounds from 1 to 999"
workloads=("${@:3}")
[[ ${#workloads[@]} -gt 0 ]] || mapfile -t workloads < <("$program")

# median EXPRESSION, over lines of glibc's seconds and KiB and then ours
median() {
    awk "NF { print $1 }" <<<"$results" | sort -g | sed -n "$(((rounds + 1) / 2))p"
}

printf '%-14s %8s %10s %10s %12s\n' workload 'glibc s' 'glibc MiB' 'time ratio' 'memory ratio'
for workload in "${workloads[@]}"; do
    results=
    for ((round = 0; round < rounds; round++)); do
        results+=$(LD_PRELOAD=${library%-malloc.so}.so "$program" "$workload")' '
        results+=$(LD_PRELOAD=$library "$program" "$workload")$'\n'
    done
    # shellcheck disable=SC2016
    printf '%-14s %8.3f %10.1f %10.2f %12.2f\n' "$workload" "$(median '$1')" "$(median '$2 / 1024')" \
        "$(median '$3 / $1')" "$(median '$4 / $2')"
done
