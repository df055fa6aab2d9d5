#!/bin/bash
# With one of two cores at half speed, compares libgomp's static split with HetProbe on two one-core nodes.
# The ideal is 1.5x and the goal 1.3x. Further arguments go to the pricing program.
#     slow-core.sh BUILD_DIR [OPTIONS [SCENARIOS]]
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=benchmarks/common.sh
source "$here/common.sh"
shift

take_two_cpus
halve_second_cpu

static=("${ON_BOTH[@]}" OMP_SCHEDULE=static "OMP_PLACES={$FAST},{$SLOW}" "$PRICING" "$@")
hetprobe=("${ON_BOTH[@]}" OMP_SCHEDULE=hetprobe "$OPENPOP" run -n 2 "$PRICING" "$@")

expect_same_output "${static[*]@Q}" "${hetprobe[*]@Q}"
bash "$here/compare.sh" -g 1.3 "${static[*]@Q}" "${hetprobe[*]@Q}"
