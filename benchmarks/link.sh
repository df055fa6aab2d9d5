#!/bin/bash
# link.sh BUILD_DIR [ROUNDS]: what two nodes pay for a region, a barrier and a remote array, against plain TCP.
# Each round times both, and each ratio is the median over the rounds.
# shellcheck source=benchmarks/common.sh
. "$(dirname "$0")/common.sh"
export LC_ALL=C

rounds=${2-9}
[[ $rounds =~ ^[1-9][0-9]{0,3}$ ]] || die "'$rounds' is not a number of rounds from 1 to 9999"
take_two_cpus

figures=
for ((round = 0; round < rounds; round++)); do
    figures+=$("${ON_BOTH[@]}" "$1/benchmarks/tcp")$'\n'
    figures+=$("${ON_BOTH[@]}" "$OPENPOP" run -n 2 --placement spread "$1/benchmarks/link")$'\n'
done

# show NAME [FLOOR]: the figure, or its ratio to the floor of the same round.
show() {
    awk -v name="$1" -v floor="${2-}" '$1 == floor { by = $2 } $1 == name { print floor ? $2 / by : $2 }' <<<"$figures" |
        sort -g | awk -v label="$1${2:+ over $2}" '
            { value[NR] = $1 }
            END { printf "%-50s %8.2f (%.2f to %.2f)\n", label, value[int((NR + 1) / 2)], value[1], value[NR] }'
}

for name in tcp-{polling-us,blocking-us,mb/s,into-new-memory-mb/s}; do
    show "$name"
done
for name in {region,region-with-argument,region-with-reduction,barrier}-us; do
    show "$name"
    show "$name" tcp-polling-us
done
show read-mb/s
show read-mb/s tcp-mb/s
show read-mb/s tcp-into-new-memory-mb/s
