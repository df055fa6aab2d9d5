#!/bin/bash
# openpop predict. The figures are modelled from CPU time, so other processes do not change them.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"
command -v python3 >/dev/null || skip "python3 is missing"
cd "$SCRATCH"
shapes=$PROGRAMS/tools/predict/shapes

predict() {
    echo "+ predict $*" >&2
    "$OPENPOP" predict --json json "$@" >output 2>text || fail "status $?: $(<text)"
}

# expect CONDITION...: on the fields of the JSON and of its path. `main` is the path's largest part.
expect() {
    python3 -S - "$@" <<'PYTHON' || fail "$(cat text json)"
import json
import sys

with open("json", encoding="utf-8") as file:
    fields = json.load(file)
path = fields["path"]
fields = {**path, **fields, "main": max(path, key=path.get)}
for condition in ["version == 1", "abs(sum(path.values()) - time_ns) < 10", *sys.argv[1:]]:
    if not eval(condition, fields):
        sys.exit(f"not true: {condition}")
PYTHON
}

expect_failure 125 "no number of nodes given" "$OPENPOP" predict true
expect_failure 125 "no program given" "$OPENPOP" predict -n 2
expect_failure 127 "nowhere" "$OPENPOP" predict -n 2 ./nowhere
expect_failure 125 "to 'nowhere/json': No such file" "$OPENPOP" predict -n 2 --json nowhere/json true
expect_failure 125 "--cores cannot be '0'" "$OPENPOP" predict -n 2 --cores 0 true
expect_failure 125 "--burst cannot be '1GB/s'" "$OPENPOP" predict -n 2 --burst 1GB/s true
for bad in 10 -1us 2s 10kg us nan ''; do
    expect_failure 125 "--latency cannot be '$bad': use a time" "$OPENPOP" predict -n 2 --latency "$bad" true
done
for bad in 100 100G 0Gbit 1Gbit/h fast ''; do
    expect_failure 125 "--bandwidth cannot be '$bad': use a rate" "$OPENPOP" predict -n 2 --bandwidth "$bad" true
done
for link in '10us,100Gbit' '10 µs,100Gb/s' '0.01ms,12.5GB/s' '1e4ns,100 gbps' '10μs,100000Mbit/s'; do
    predict -n 1 --latency "${link%,*}" --bandwidth "${link#*,}" true
    expect_contains "$(tr -d ' \n' <json)" '"latency_ns":10000,"bytes_per_second":12500000000,'
done

printf '%s\n' 'openpop calibration 1' 'domain 0 8 1024' 'domain 1 8 1024' 'fault_cost_ns 524096' \
    'bytes_per_second 1000000000' 'break_even_ns 0' 'spin_ns 0' 'speeds 1.0 1.0' end >pair
predict -n 1 --calibration pair --burst 256KiB "$shapes" barriers
expect 'speedup == 1' 'bytes_per_second == 1e9' 'burst_bytes == 1 << 18' '240e3 < latency_ns < 260e3'
expect_failure 125 "cannot predict without the calibration" "$OPENPOP" predict -n 2 --calibration text true
sed 's/^bytes_per_second.*/bytes_per_second 0/' pair >alone
expect_failure 125 "has no link" "$OPENPOP" predict -n 2 --calibration alone true

require_cluster
echo passed | predict -n 2 cat
expect_equal "$(<output)" passed "the output"
expect_contains "$(<text)" "no parallel region"
expect 'speedup == 1'
expect_failure 3 "ended with status 3" "$OPENPOP" predict -n 2 sh -c "'$shapes' barriers; exit 3"
expect_failure 143 "no prediction" "$OPENPOP" predict -n 2 --json json sh -c 'kill $$'
[[ ! -s json ]] || fail "an old prediction is left"
OMP_NUM_THREADS=1 predict -n 2 "$shapes" barriers
expect_contains "$(<text)" "OMP_NUM_THREADS is 1"

# The files are written though nobody reads the text.
mkfifo pipe
exec 3<>pipe
exec 4>pipe 3<&-
"$OPENPOP" predict -n 2 --json json "$shapes" barriers 2>&4
exec 4>&-
expect 'len(regions) > 0'

# The output stays open for as long as any of the job is left.
"$OPENPOP" predict -n 2 sh -c "'$shapes' endless; :" >pipe 2>text &
exec 3<pipe
read -r origin <&3
kill -KILL $!
timeout 20 cat <&3 || { kill -KILL "$origin" && fail "the job outlives the command"; }
exec 3<&-
expect_contains "$(<text)" "'openpop predict' has ended"

predict -n 4 --cores 2 --html page env "$shapes" even
expect_equal "$(<output)" "8 threads" "the output"
expect_contains "$(<text)" "Modelled speed-up over one node"
expect_contains "$(<page)" "even._omp_fn"
expect '1.5 < speedup <= 4' 'regions[0]["symbol"].startswith("even")' 'regions[0]["calls"] == 1'
predict -n 2 "$shapes" serial
expect 'main == "serial_ns"' 'speedup < 1.05'
predict -n 4 "$shapes" uneven
expect 'main == "imbalance_ns"' 'speedup < 1.05'
# Each barrier is a round trip. The real run does not wait for any.
predict -n 2 --latency 1s "$shapes" barriers
expect 'main == "latency_ns"' '100e9 <= path["latency_ns"] < 400e9'
expect_contains "$(<text)" "do not pay"
predict -n 2 --bandwidth 1MB/s "$shapes" transfer
expect 'main == "bandwidth_ns"' '16.7e9 < bandwidth_ns < 20e9'
predict -n 2 "$shapes" sleeps
expect 'main == "blocked_ns"' 'speedup < 1.05'
OPENPOP_MPROTECT=true predict -n 3 "$shapes" waits
expect_equal "$(<output)" "3 threads" "the output"
