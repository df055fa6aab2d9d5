#!/bin/bash
# With one of two cores at half speed, compares HetProbe with libgomp's best schedule. The goal is 0.95x.
#     hand-tuned.sh BUILD_DIR [regular|rising|falling [NODES [REPEATS]]]
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=benchmarks/common.sh
source "$here/common.sh"
take_two_cpus
halve_second_cpu

program=("$1/benchmarks/shapes" "${2:-regular}")
repeats=${4:-50}
libgomp=("${ON_BOTH[@]}" "OMP_PLACES={$FAST},{$SLOW}")

least=
for schedule in static dynamic,1 dynamic,16 dynamic,128 guided; do
    start=${EPOCHREALTIME/[.,]/}
    "${libgomp[@]}" "OMP_SCHEDULE=$schedule" "${program[@]}" $((repeats / 4 + 1)) >/dev/null
    took=$((${EPOCHREALTIME/[.,]/} - start))
    if [[ -z $least ]] || ((took < least)); then
        least=$took
        best=$schedule
    fi
done
echo "libgomp's best schedule: $best"

baseline=("${libgomp[@]}" "OMP_SCHEDULE=$best" "${program[@]}" "$repeats")
# A job binds its threads itself. On one machine both sides get the same places.
[[ ${3:-1} == 1 ]] && ours=("${libgomp[@]}") || ours=("${ON_BOTH[@]}")
candidate=("${ours[@]}" OMP_SCHEDULE=hetprobe "$OPENPOP" run -n "${3:-1}" "${program[@]}" "$repeats")
expect_same_output "${baseline[*]@Q}" "${candidate[*]@Q}"
bash "$here/compare.sh" -g 0.95 "${baseline[*]@Q}" "${candidate[*]@Q}"
