#!/bin/bash
# bench.py from its command line: what it runs, what it catches, and the figures that it works out.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"

cd "$SCRATCH"
unset CONDA_PREFIX

# bench STATUS ARGUMENT...: leaves the tables in `shown`.
bench() {
    local status=0
    echo "+ bench.py ${*:2}" >&2
    shown=$(python3 -B "$TOP_SRCDIR/benchmarks/bench.py" --build "$TOP_BUILDDIR" "${@:2}") || status=$?
    echo "$shown" >&2
    expect_equal "$status" "$1" "the status"
}

refused() {
    expect_failure 2 "$1" python3 -B "$TOP_SRCDIR/benchmarks/bench.py" --build "$TOP_BUILDDIR" "${@:2}"
}

# expect_results FILE EXPRESSION...: `rows` has the file's rows by TABLE/CASE.
expect_results() {
    python3 - "$@" <<'PYTHON' || fail "in $1"
import json, sys
results = json.load(open(sys.argv[1]))
rows = {f"{table['name']}/{row['name']}": row for table in results["tables"] for row in table["rows"]}
sys.exit("\n".join(f"false: {claim}" for claim in sys.argv[2:] if not eval(claim)) or 0)
PYTHON
}

expect_svg() {
    expect_contains "$(python3 -c 'import sys, xml.etree.ElementTree as tree
print(*tree.parse(sys.argv[1]).getroot().itertext())' "$1")" "$2"
}

# Our own suites. A peer is found in a conda environment, and one that is missing is named.
mkdir -p envs/new/{lib,conda-meta}
cp "$(gcc -print-file-name=libgomp.so.1)" envs/new/lib/libgomp.so.1.0.0
touch envs/new/conda-meta/libgomp-99.1.0-0.json
OMP_THREAD_LIMIT=bad bench 0 --tiny --rounds 2 --json own.json --peers envs --peer gone=/no/such.so \
    --only '(kernels|crowded|nodes)/queens|startup/(first|two)'
expect_contains "$shown" "skipped gone: there is no file /no/such.so"
expect_results own.json 'results["version"] == 1 and "gone" not in results["runtimes"]' \
    '{"libopenpop", "libgomp 99"} < set(rows["kernels/queens 9"]["samples"]) == set(results["runtimes"])' \
    'all(len(values) == 2 for row in rows.values() for values in row["samples"].values())' \
    '"crowded/queens 9" in rows and rows["startup/first region"]["goal"] == 5'
if [[ $shown != *"skipped jobs of two nodes"* ]]; then
    expect_results own.json '"two nodes" in rows["nodes/queens 9"]["samples"] and "startup/two-node job" in rows'
elif (($(nproc) > 1)) && (require_cluster); then
    fail "jobs run here, but were skipped"
fi
expect_svg own.svg "queens 9"
first=$shown
bench 0 show own.json --plot again.svg
expect_equal "$shown" "${first#$'\n'}" "the stored tables"
cmp own.svg again.svg

bench 0 constructs --list
expect_contains "$shown" constructs/barrier
bench 0 constructs --rounds 1 --only constructs/critical --json one.json
expect_results one.json 'list(rows) == ["constructs/critical"] and rows["constructs/critical"]["goal"] == 1' \
    'results["tables"][0]["mean_goal"] is None' '0 < rows["constructs/critical"]["splits"]["libopenpop"] <= 100'
# A team of one, where two threads were asked for, leaves all the work to one thread.
expect_contains "$(OMP_NUM_THREADS=2 OMP_THREAD_LIMIT=1 "$TOP_BUILDDIR/benchmarks/constructs" lock)" "100% one-sided"

# The mean leaves out a one-sided row of ours, but not a peer's. The last row has the fields of release 0.1.
python3 - <<'PYTHON'
import json
results = json.load(open("one.json"))
table = results["tables"][0]
row = {key: value for key, value in table["rows"][0].items() if key not in ("splits", "one_sided")}
peer = table["references"][0]
table["rows"] = [
    row | {"name": "ours", "samples": {peer: [100], "libopenpop": [1]}, "one_sided": ["libopenpop"]},
    row | {"name": "theirs", "samples": {peer: [1], "libopenpop": [9]}, "one_sided": [peer]},
    row | {"name": "old", "samples": {peer: [1], "libopenpop": [1]}},
]
json.dump(results, open("sided.json", "w"))
PYTHON
bench 0 show sided.json
expect_contains "$shown" "ours: on libopenpop one thread did nearly all the work"
expect_contains "$(grep 'geometric mean' <<<"$shown")" " 3.00 "

# Stand-ins for outside programs, each with one fault. They load a runtime by running a kernel.
mkdir -p "my programs/inputs"
stand_in() {
    printf '#!/bin/bash\n%q 4 >/dev/null 2>&1\n%s\n' "$TOP_BUILDDIR/benchmarks/kernels/queens" "$2" >"my programs/$1"
    chmod +x "my programs/$1"
}
verified='echo " Verification    =   SUCCESSFUL"'
# shellcheck disable=SC2016
{
    stand_in ep.S.x "echo \"\${LD_PRELOAD:+ours}\" >>${SCRATCH@Q}/order; $verified"
    stand_in cg.S.x 'echo " Verification    = UNSUCCESSFUL"'
    stand_in is.S.x "[[ \$LD_PRELOAD ]] && echo 'out of luck' >&2 && exit 3; $verified"
    stand_in mg.S.x "LD_PRELOAD= LD_LIBRARY_PATH= ${TOP_BUILDDIR@Q}/benchmarks/kernels/queens 4; $verified"
    stand_in blackscholes 'test -f "$2" && echo "price${LD_PRELOAD:+ too high}" >"$3"'
    stand_in sc_omp true
    stand_in kmeans true
    stand_in lulesh2.0 'echo "Final Origin Energy = 4.9${LD_PRELOAD:+8}e+07"'
    stand_in XSBench 'echo "Verification checksum: 7 (${LD_PRELOAD:+Not }Valid)"'
    stand_in ft.S.x "[[ \$LD_PRELOAD ]] && exec sleep 600; $verified"
}
touch "my programs/inputs/in_4.txt"
bench 1 programs "my programs" --rounds 2 --only 'programs/[^f]' --json faults.json
expect_contains "$shown" "skipped kmeans: no input named kdd_cup"
expect_contains "$shown" "is.S.x: FAILED on libopenpop: it ended with status 3: out of luck"
[[ $shown != *"geometric mean"* ]] || fail "a mean that leaves out the failures"
expect_results faults.json 'not rows["programs/ep.S.x"]["errors"]' \
    'not rows["programs/cg.S.x"]["samples"] and "wrong result" in rows["programs/cg.S.x"]["errors"]["libopenpop"]' \
    'list(rows["programs/is.S.x"]["errors"]) == ["libopenpop"] and rows["programs/is.S.x"]["samples"]' \
    '"but should load" in rows["programs/mg.S.x"]["errors"]["libopenpop"]' \
    'list(rows["programs/blackscholes"]["errors"]) == ["libopenpop"]' \
    '"wrong result" in rows["programs/blackscholes"]["errors"]["libopenpop"]' \
    '"final energy 4.98e+07" in rows["programs/lulesh2.0"]["errors"]["libopenpop"]' \
    'rows["programs/XSBench"]["errors"] == {"libopenpop": "wrong result: it printed no valid checksum"}' \
    'rows["programs/sc_omp"]["errors"]["libopenpop"] == "it wrote no centres"'
[[ $(paste -sd, order) =~ ^,+ours,ours,+$ ]] || fail "the rounds do not go back and forth: $(paste -sd, order)"
bench 1 programs "my programs" --rounds 1 --only programs/ft --timeout 1 --json slow.json
expect_results slow.json 'rows["programs/ft.S.x"]["errors"]["libopenpop"] == "it was stopped after 1 s"'

# The paper's configurations, on a program that a schedule can reach, and that never ends under `dynamic`.
if [[ $first != *"skipped jobs of two nodes"* ]]; then
    mkdir paper
    gcc -fopenmp -x c - -o paper/ep.S <<'C'
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(void)
{
    int sum = 0;
#pragma omp parallel for schedule(runtime) reduction(+ : sum)
    for (int i = 1; i <= 100; i++)
        sum += i;
    if (getenv("OMP_SCHEDULE") && strcmp(getenv("OMP_SCHEDULE"), "dynamic,7") == 0)
        pause();
    puts(sum == 5050 ? "Verification = SUCCESSFUL" : "Verification = UNSUCCESSFUL");
}
C
    bench 0 programs paper --only 'paper/|scaling/' --rounds 1 --speeds 3,1 --chunk 7 --json paper.json
    expect_results paper.json '{"one node", "HetProbe"} <= set(rows["paper/ep.S"]["samples"])' \
        '"two nodes" in rows["scaling/ep.S"]["samples"] and rows["scaling/ep.S"]["goal"] == 0.95' \
        '"dynamic" in rows["paper/ep.S"]["stopped"]' \
        '"OPENPOP_SPEEDS=3,1" in rows["paper/ep.S"]["commands"]["by hand"]'

    # MPI's versions have the same names. This mpirun runs its last argument.
    mkdir paper/mpi bin
    cp paper/ep.S paper/cg.S.x
    cp paper/ep.S paper/bt.S.x
    for name in cg bt; do
        printf '#!/bin/bash\n# mpi_init_\n%s\n' "$verified" >paper/mpi/$name.S.x
    done
    # shellcheck disable=SC2016
    printf '#!/bin/bash\n[[ $1 == --version ]] && exec echo "mpirun (Open MPI)"\nexec "${@: -1}"\n' >bin/mpirun
    chmod +x paper/mpi/* bin/mpirun
    PATH=$PWD/bin:$PATH bench 0 programs paper --only 'scaling/(cg|bt)' --rounds 1 --json mpi.json
    expect_contains "$shown" "skipped bt.S.x with MPI: it needs a square number of ranks"
    expect_results mpi.json 'results["tables"][0]["subjects"] == ["two nodes", "MPI"]' \
        '{"two nodes", "MPI"} < set(rows["scaling/cg.S.x"]["samples"])' \
        '"btl tcp,self" in rows["scaling/cg.S.x"]["commands"]["MPI"]' \
        'rows["scaling/cg.S.x"]["commands"]["MPI"].endswith("/mpi/cg.S.x")' \
        '"two nodes" in rows["scaling/bt.S.x"]["samples"] and "MPI" not in rows["scaling/bt.S.x"]["samples"]'
fi

# Figures that can be worked out by hand. The best peer has the least median, and ratios are taken round by round.
cat >known.json <<'JSON'
{"format": "openpop-bench", "version": 1, "conditions": {}, "runtimes": {}, "skipped": [], "tables": [
 {"name": "t", "title": "T", "unit": "s", "measure": "time", "subjects": ["us"], "references": ["a", "b"],
  "mean_goal": 0.5, "worst_goal": 2, "rows": [
  {"name": "<x>&", "goal": 0.3, "samples": {"us": [1, 1, 4], "a": [1, 9, 9], "b": [4, 8, 5]},
   "errors": {}, "stopped": [], "notes": [], "commands": {}},
  {"name": "y", "goal": 1, "samples": {"us": [2, 2, 2], "a": [1, 1, 1], "b": [3, 3, 3]},
   "errors": {}, "stopped": [], "notes": [], "commands": {}}]}]}
JSON
bench 0 show known.json --plot known.svg
shown=$(tr -s ' ' <<<"$shown")
expect_contains "$shown" "| <x>& | 9 | 5 | 1 | 0.25 (0.12 to 0.80) | b | 0.3 met |"
expect_contains "$shown" "| y | 1 | 3 | 2 | 2.00 (2.00 to 2.00) | a | 1 MISSED |"
expect_contains "$shown" "| geometric mean | | | | 0.71 | | 0.5 MISSED |"
expect_contains "$shown" "| worst | | | | 2.00 | | 2 met |"
expect_svg known.svg "<x>&"
sed 's/"time"/"speed"/' known.json >speed.json
bench 0 show speed.json
expect_contains "$(tr -s ' ' <<<"$shown")" "| 0.50 (0.50 to 0.50) | a | 1 MISSED |"

sed 's/"version": 1/"version": 2/' known.json >later.json
refused "has format version 2" show later.json
sed 's/\[4, 8, 5\]/[4, "8", 5]/' known.json >damaged.json
refused "rows[0].samples.b[1] is missing or of the wrong kind" show damaged.json
refused "would replace the results" show known.json --plot known.json
refused "there is no suite 'kernel'" kernel
refused "holds no NPB program" programs envs
refused "cannot write no/such.json" startup --only first --json no/such.json
