#!/bin/bash
# With one of two cores at half speed, compares libgomp's static split with HetProbe on two one-core nodes.
# The ideal is 1.5x and the goal 1.3x. Further arguments go to the pricing program.
#     slow-core.sh BUILD_DIR [OPTIONS [SCENARIOS]]
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=benchmarks/common.sh
source "$here/common.sh"
shift

[[ ${#CPUS[@]} -ge 2 ]] || die "needs two CPUs, and may use only ${#CPUS[@]}"
# Neighbouring numbers are seldom two threads of one core.
fast=${CPUS[0]}
slow=${CPUS[1]}

# A spinning process takes half of a core, in slices of a few milliseconds. It ends with this script.
# shellcheck disable=SC2016
taskset -c "$slow" bash -c 'while [[ -d /proc/$1 ]]; do for ((i = 0; i < 10000; i++)); do :; done; done' - $$ &
spinner=$!
trap 'kill "$spinner"' EXIT

on_both=(taskset -c "$fast,$slow" env)
static=("${on_both[@]}" OMP_SCHEDULE=static "OMP_PLACES={$fast},{$slow}" "$PRICING" "$@")
hetprobe=("${on_both[@]}" OMP_SCHEDULE=hetprobe "$OPENPOP" run -n 2 "$PRICING" "$@")

wanted=$("${static[@]}")
found=$("${hetprobe[@]}")
[[ $found == "$wanted" ]] || die "the results differ: '$found' under HetProbe, '$wanted' on libgomp"
bash "$here/compare.sh" -g 1.3 "${static[*]@Q}" "${hetprobe[*]@Q}"
