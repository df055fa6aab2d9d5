#!/bin/bash
# Runs one binary on libgomp with one core, then on two nodes, and shows what each node did.
#     demo.sh BUILD_DIR
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=benchmarks/common.sh
source "$here/common.sh"

stats=$(mktemp)
trap 'rm -f "$stats"' EXIT

# Sets `output` and `microseconds`.
timed() {
    local start=${EPOCHREALTIME/[.,]/}
    output=$("$@" 2> >(grep -v "^timed seconds:" >&2)) || die "status $? from: $*"
    microseconds=$((${EPOCHREALTIME/[.,]/} - start))
    printf '  %s\n  %d.%02d s\n\n' "$output" $((microseconds / 1000000)) $((microseconds / 10000 % 100))
}

echo "libgomp, one core: OMP_NUM_THREADS=1 pricing"
timed env OMP_NUM_THREADS=1 "$PRICING"
wanted=$output
baseline=$microseconds

echo "libopenpop, two nodes that divide this machine's ${#CPUS[@]} CPUs: openpop run -n 2 pricing"
timed "$OPENPOP" run -n 2 --stats "$stats" "$PRICING"
[[ $output == "$wanted" ]] || die "the results differ: '$output' on two nodes, '$wanted' on libgomp"

python3 - "$stats" "$baseline" "$microseconds" <<'PYTHON'
import json
import sys

with open(sys.argv[1], encoding="utf-8") as file:
    stats = json.load(file)
nodes = stats["nodes"]
loops = [loop for region in stats["regions"] for loop in region["loops"]]
priced = [sum(loop["iterations"][number] for loop in loops) for number in range(len(nodes))]

print("node  threads  options priced  CPU time  faults  pages in  messages")
for number, node in enumerate(nodes):
    print(f"{number:4} {node['threads']:8} {priced[number]:15} {node['cpu_ns'] / 1e9:7.2f} s"
          f" {node['faults']:7} {node['pages_in']:9} {node['messages']:9}")
for loop in loops:
    print(f"\nHetProbe chose: {loop['decision']}. {loop['reason']}")
if len(nodes) != 2 or not all(priced) or not nodes[1]["pages_in"]:
    sys.exit("demo.sh: two nodes should have worked, and did not")
print(f"\nThe results agree. Speed-up: {int(sys.argv[2]) / int(sys.argv[3]):.2f}x")
PYTHON
