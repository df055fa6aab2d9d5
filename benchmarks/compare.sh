#!/bin/bash
# Times two shell commands in turn and prints the median of the ratios. A machine's speed wanders, so only
# neighbouring runs compare well. The commands' output is dropped; one that fails ends the comparison.
set -euo pipefail
export LC_NUMERIC=C

usage() {
    [[ $# -eq 0 ]] || echo "compare.sh: $*" >&2
    echo "usage: compare.sh [-n PAIRS] [-g GOAL] BASELINE CANDIDATE" >&2
    echo "  -n  pairs of runs (default 5)" >&2
    echo "  -g  fail unless the candidate is at least GOAL times as fast" >&2
    exit 2
}

pairs=5
goal=
while getopts n:g: option; do
    case $option in
    n) pairs=$OPTARG ;;
    g) goal=$OPTARG ;;
    *) usage ;;
    esac
done
shift $((OPTIND - 1))
[[ $# -eq 2 ]] || usage "needs two commands, and got $#"
[[ $pairs =~ ^[1-9][0-9]{0,3}$ ]] || usage "-n '$pairs' is not a whole number from 1 to 9999"
[[ $goal =~ ^([0-9]+(\.[0-9]+)?)?$ ]] || usage "-g '$goal' is not a number such as 1.3"

microseconds() {
    local start=${EPOCHREALTIME/[.,]/}
    bash -c "$1" >/dev/null </dev/null || {
        echo "compare.sh: status $? from: $1" >&2
        return 1
    }
    echo $((${EPOCHREALTIME/[.,]/} - start))
}

ratios=()
for ((pair = 1; pair <= pairs; pair++)); do
    # Taking turns to go first cancels a steady drift.
    if ((pair % 2)); then
        baseline=$(microseconds "$1")
        candidate=$(microseconds "$2")
    else
        candidate=$(microseconds "$2")
        baseline=$(microseconds "$1")
    fi
    ratios+=("$((baseline * 1000000 / candidate))e-6")
    printf 'baseline %.3f s, candidate %.3f s: %.2fx\n' "${baseline}e-6" "${candidate}e-6" "${ratios[-1]}"
done

printf '%s\n' "${ratios[@]}" | LC_ALL=C sort -g | LC_ALL=C awk -v goal="$goal" '
    { ratio[NR] = $1 }
    END {
        median = (ratio[int((NR + 1) / 2)] + ratio[int(NR / 2) + 1]) / 2
        printf "median speed-up: %.2fx (%.2fx to %.2fx)\n", median, ratio[1], ratio[NR]
        if (goal != "" && median < goal + 0) {
            printf "below the goal of %sx\n", goal
            exit 1
        }
    }'
