#!/bin/bash
# `openpop topology`: its picture, and that real runs put their threads where it says.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
cd "$SCRATCH"
command -v python3 >/dev/null || skip "python3 is missing"
large='package:2 [numa] l3:4 core:24 pu:2'

# Four slow cores, then two fast ones with two CPUs each.
object() { echo "<object type='$1' os_index='$2' cpuset='$3' complete_cpuset='$3' nodeset='0x1' complete_nodeset='0x1'>"; }
kind() { echo "<cpukind cpuset='$1'><info name='FrequencyMaxMHz' value='$2'/></cpukind>"; }
{
    echo "<topology version='2.0'>"
    object Machine 0 0xff
    object NUMANode 0 0xff
    echo "</object>"
    for core in 0:0 1:1 2:2 3:3 4:5 6:7; do
        first=${core%:*} last=${core#*:}
        object Core "$first" "$(printf 0x%x $((1 << first | 1 << last)))"
        for ((cpu = first; cpu <= last; cpu++)); do
            object PU "$cpu" "$(printf 0x%x $((1 << cpu)))"
            echo "</object>"
        done
        echo "</object>"
    done
    echo "</object>"
    kind 0x0f 2000
    kind 0xf0 4000
    echo "</topology>"
} | tr "'" '"' >hybrid.xml

diff - <(HWLOC_XMLFILE=hybrid.xml OMP_NUM_THREADS=5 OMP_PLACES=cores "$OPENPOP" topology 2>&1) <<'END'
node 0
|- domain 0: 2 cores, 4 CPUs, NUMA node 0
|    speed    1.00 ################################
|    cores    [4-5] [6-7]
|    threads  4 on [4-5]
`- domain 1: 4 cores, 4 CPUs, NUMA node 0
     speed    0.50 ################
     cores    [0] [1] [2] [3]
     threads  0 on [0]; 1 on [1]; 2 on [2]; 3 on [3]

The first team has 5 threads, bound to places.
The speeds are not measured: --balance or 'openpop calibrate' does that.
END
picture=$(HWLOC_XMLFILE=hybrid.xml "$OPENPOP" topology --balance)
[[ $picture == *"under a CPU quota"* ]] || expect_contains "$picture" "0-1 on [4]; 2-3 on [5]"

picture=$(HWLOC_SYNTHETIC=$large OMP_NUM_THREADS=384 OMP_PLACES=threads "$OPENPOP" topology)
expect_contains "$picture" "domain 7: 24 cores, 48 CPUs, NUMA node 1"
(($(wc -L <<<"$picture") <= 100)) || fail "the picture is too wide"
expect_contains "$(HWLOC_SYNTHETIC=$large "$OPENPOP" topology)" "set OMP_NUM_THREADS"

# like_a_run [NAME=VALUE...] [OPTION...]. Only the first $FIELDS are compared, if that is set.
like_a_run() {
    local settings=()
    echo "+ $*" >&2
    while [[ ${1-} == [A-Z]*=* ]]; do
        settings+=("$1")
        shift
    done
    env "${settings[@]}" "$OPENPOP" topology "$@" | python3 "$TOP_SRCDIR/testsuite/tools/topology/picture.py" >drawn
    env "${settings[@]}" "$OPENPOP" run "$@" "$PROGRAMS/tools/launch/bindings" >seen
    [[ -s seen ]] || fail "no thread reported"
    diff <(sort -n drawn | cut -d' ' -f"1-${FIELDS-}") <(sort -n seen | cut -d' ' -f"1-${FIELDS-}")
}

read -ra cpus < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0)))')
halves="OPENPOP_DOMAINS={${cpus[0]}},{${cpus[-1]}}"
like_a_run
like_a_run "$halves" OMP_NUM_THREADS=5
like_a_run "$halves" OMP_NUM_THREADS=5 OMP_PROC_BIND=false
like_a_run "$halves" OPENPOP_SPEEDS=1,3 --balance
like_a_run OMP_NUM_THREADS=7 OMP_THREAD_LIMIT=3 OMP_PROC_BIND=primary
like_a_run OMP_NUM_THREADS=300 OMP_DYNAMIC=true GOMP_CPU_AFFINITY="${cpus[-1]} ${cpus[0]}"
like_a_run OMP_NUM_THREADS=3 OMP_MAX_ACTIVE_LEVELS=0
like_a_run HWLOC_SYNTHETIC="$large" OMP_NUM_THREADS=384 OMP_PLACES=domains
like_a_run HWLOC_SYNTHETIC="$large" OMP_NUM_THREADS=50,2 OMP_PLACES=cores OMP_PROC_BIND=spread,close
FIELDS=3 like_a_run HWLOC_SYNTHETIC="$large" OMP_NUM_THREADS=100
FIELDS=3 like_a_run HWLOC_XMLFILE=hybrid.xml --balance
like_a_run OPENPOP_DOMAINS=auto -n 2 --placement origin

expect_failure 125 "unknown option '--stats': use -n N, --placement" "$OPENPOP" topology --stats s
expect_failure 125 "unexpected argument './app'" "$OPENPOP" topology ./app
expect_failure 125 "-n cannot be '1025'" "$OPENPOP" topology -n 1025
expect_failure 125 "only this machine" env OPENPOP_HOSTS=a,b "$OPENPOP" topology
expect_failure 1 "a team can have from 1 to" env OMP_NUM_THREADS=2000000000 "$OPENPOP" topology
expect_failure 0 "ignoring OMP_PLACES='far'" env OMP_PLACES=far "$OPENPOP" topology
expect_failure 0 "a run cannot have these 2 nodes here" "$PROGRAMS/tools/launch/deny" dispatch "$OPENPOP" topology -n 2

require_cluster
FIELDS=3 like_a_run -n 2 --placement spread
expect_equal "$(sort -n seen | tail -1 | cut -d' ' -f2)" 1 "the last thread's node"
((${#cpus[@]} < 2)) || like_a_run OMP_NUM_THREADS=7 OMP_PLACES=threads -n 2
# Where nodes share a CPU, the job has numbers of its own.
FIELDS=3 like_a_run OMP_NUM_THREADS=7 OMP_PLACES=threads -n 3
FIELDS=3 like_a_run HWLOC_SYNTHETIC="$large" OMP_NUM_THREADS=12 -n 2 --placement spread
FIELDS=3 like_a_run HWLOC_SYNTHETIC='package:2 core:1 pu:1' OPENPOP_SPEEDS=1,2 -n 2 --placement spread --balance
