#!/bin/bash
# What --trace costs: trace.sh BUILD_DIR [PAIRS [CASE...]]
# Runs with and without it take turns. Each figure is the median over the pairs.
# shellcheck source=benchmarks/common.sh
. "$(dirname "$0")/common.sh"
export LC_ALL=C

pairs=${2:-9}
[[ $pairs =~ ^[1-9][0-9]{0,2}$ ]] || die "'$pairs' is not a number of pairs from 1 to 999"
programs=$1/benchmarks
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

cases=(cg lu queens empty-regions empty-barriers cg-job pricing-job fallback-job)
[[ $# -le 2 ]] || cases=("${@:3}")

# Sets `command` to the options of `openpop run` and the program.
choose() {
    local job=(-n 2 --placement spread)
    case $1 in
    cg) command=("$programs/kernels/cg" A) ;;
    lu) command=("$programs/kernels/lu" 2000) ;;
    queens) command=("$programs/kernels/queens" 13) ;;
    empty-regions) command=("$programs/constructs" parallel) ;;
    empty-barriers) command=("$programs/constructs" barrier) ;;
    cg-job) command=("${job[@]}" "$programs/kernels/cg" W) ;;
    pricing-job) command=("${job[@]}" "$PRICING" 4000) ;;
    fallback-job) command=(-n 2 "$programs/kernels/cg" A) ;;
    *) die "no case '$1': use cg, lu, queens, empty-regions, empty-barriers, cg-job, pricing-job or fallback-job" ;;
    esac
}

# nanoseconds [OPTION...]: of the whole run, but for the constructs, which time one of themselves.
nanoseconds() {
    local start=${EPOCHREALTIME/[.,]/} output
    output=$("$OPENPOP" run "$@" "${command[@]}" 2>"$folder/errors") ||
        die "status $? from openpop run $* ${command[*]}: $(<"$folder/errors")"
    if [[ $name == empty-* ]]; then cut -d" " -f2 <<<"$output"; else echo "$((${EPOCHREALTIME/[.,]/} - start))000"; fi
}

# median EXPRESSION, over lines of the time without a trace and with one
median() {
    awk "NF { printf \"%f\\n\", $1 }" <<<"$results" | sort -g | sed -n "$(((pairs + 1) / 2))p"
}

printf '%-16s %14s %8s %10s\n' case 'untraced us' cost 'trace KiB'
for name in "${cases[@]}"; do
    choose "$name"
    results=
    for ((pair = 0; pair < pairs; pair++)); do
        ((pair % 2)) || traced=$(nanoseconds --trace "$folder/trace")
        plain=$(nanoseconds)
        ((pair % 2 == 0)) || traced=$(nanoseconds --trace "$folder/trace")
        results+="$plain $traced"$'\n'
    done
    # shellcheck disable=SC2016
    printf '%-16s %14.2f %+7.1f%% %10d\n' "$name" "$(median '$1 / 1000')" "$(median '100 * ($2 / $1 - 1)')" \
        $(($(stat -c %s "$folder/trace") / 1024))
done
