#!/bin/bash
# Times --balance on two CPUs.
#     balance.sh BUILD_DIR [CASE [REPEATS]]
#   slow      one CPU at half speed, default schedule, against libgomp: the ideal is 1.5x and the goal 1.3x
#   nodes     the same on two nodes
#   equal     equal CPUs, against the same run without --balance: the goal is 0.95x
#   barriers  the same for a program full of barriers
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=benchmarks/common.sh
source "$here/common.sh"
take_two_cpus

program=("$1/benchmarks/shapes" static "${3:-50}")
options=(--balance)
case ${2:-slow} in
slow | nodes)
    [[ ${2-} != nodes ]] || options+=(-n 2)
    halve_second_cpu
    baseline=("${ON_BOTH[@]}" "OMP_PLACES={$FAST},{$SLOW}" "${program[@]}")
    goal=1.3
    ;;
equal | barriers)
    [[ $2 != barriers ]] || program[1]=barriers
    baseline=("${ON_BOTH[@]}" "$OPENPOP" run "${program[@]}")
    goal=0.95
    ;;
*) die "'$2' is not slow, nodes, equal or barriers" ;;
esac
candidate=("${ON_BOTH[@]}" "$OPENPOP" run "${options[@]}" "${program[@]}")

expect_same_output "${baseline[*]@Q}" "${candidate[*]@Q}"
bash "$here/compare.sh" -g "$goal" "${baseline[*]@Q}" "${candidate[*]@Q}"
