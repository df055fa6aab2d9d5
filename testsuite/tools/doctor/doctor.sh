#!/bin/bash
# `openpop doctor`: each finding when all is well, and when it is not.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/launch/launcher.sh
. "$TOP_SRCDIR/testsuite/tools/launch/launcher.sh"
require_cluster

# examine STATUS COMMAND...: leaves one line for each finding in `findings`.
examine() {
    local status=0
    echo "+ ${*:2}" >&2
    "${@:2}" >output || status=$?
    cat output
    expect_equal "$status" "$1" "the status"
    findings=$(tr '\n' '\r' <output | sed 's/\r  */ /g' | tr '\r' '\n' | tr -s ' ')
    if grep -E '^(note|PROBLEM)' <<<"$findings" | grep -v -- '-> [A-Za-z]'; then fail "no advice"; fi
}

# expect_finding PATTERN
expect_finding() {
    grep -q -- "^$1" <<<"$findings" || fail "no finding is '$1'"
}

echo precious >stats
examine 0 env OPENPOP_STATS=stats OPENPOP_HOSTS=a,b "$OPENPOP" doctor "$WHICH_RUNTIME"
for topic in runtime addresses 'system calls' 'two nodes' program 'OpenMP .*libgomp' libraries; do
    expect_finding "ok $topic"
done
expect_finding "No problem: the program can span nodes"
expect_equal "$(<stats)" precious "the user's statistics"

# The machine.
examine 1 "$HELPERS/deny" personality "$HELPERS/deny" dispatch "$HELPERS/deny" protection "$HELPERS/deny" memory \
    "$OPENPOP" doctor
expect_finding "PROBLEM addresses .*personality.* -> .*seccomp"
expect_finding "PROBLEM page faults .*userfaultfd"
expect_finding "PROBLEM system calls .* -> Use Linux 5.11"
expect_finding "3 problems"
examine 0 env OPENPOP_INTERFACE=absent "$HELPERS/deny" userfaultfd "$HELPERS/deny" counters "$OPENPOP" doctor
expect_finding "note page faults caught with mprotect.* -> userfaultfd needs"
expect_finding "note counters"
expect_finding "note RDMA .*jobs will use TCP"
expect_finding "ok two nodes"
examine 1 "$HELPERS/deny" listen "$OPENPOP" doctor
expect_finding "PROBLEM two nodes .*cannot listen"

mkdir -p broken/bin broken/lib/openpop
cp "$OPENPOP" broken/bin
ln -s "$RUNTIME" broken/lib/openpop
examine 1 broken/bin/openpop doctor "$WHICH_RUNTIME"
expect_finding "PROBLEM runtime .*libomp.so.5.*incomplete"

if [[ -x $PROGRAMS/runtime/policy/own_papi ]] && timeout -s KILL 10 "$PROGRAMS/runtime/policy/own_papi"; then
    examine 0 env OPENPOP_EVENTS=perf::PAGE-FAULTS,perf::TASK-CLOCK "$OPENPOP" doctor
    expect_finding "ok counters PAPI counts perf::PAGE-FAULTS"
fi

mkdir launchers
examine 0 env PATH="$SCRATCH/launchers" "$OPENPOP" doctor
for topic in ssh Slurm mpirun; do expect_finding "note $topic cannot find"; done
for name in rsh srun mpiexec.hydra; do install /dev/null "launchers/$name"; done
ln -s mpiexec.hydra launchers/mpirun
: >launchers/libpmix.so.2
examine 0 env PATH="$SCRATCH/launchers" LD_LIBRARY_PATH="$SCRATCH/launchers" OPENPOP_SSH='rsh -x' "$OPENPOP" doctor
expect_finding "ok ssh .*launchers/rsh"
expect_finding "note Slurm .*without PMIx"
expect_finding "note mpirun .*MPICH"

if (($(nproc) > 1)); then
    cpu=$(sed -n 's/^Cpus_allowed_list:\t\([0-9]*\).*/\1/p' /proc/self/status)
    examine 0 taskset -c "$cpu" "$OPENPOP" doctor
    expect_finding "note CPUs this process may use 1 of"

    # A made-up control group, in a mount namespace of its own.
    mkdir group
    echo '50000 100000' >group/cpu.max
    echo 0::/ >cgroup
    echo "30 20 0:26 / $SCRATCH/group rw - cgroup2 cgroup2 rw" >mountinfo
    # shellcheck disable=SC2016
    under_quota=(unshare -rm bash -c
        'mount --bind cgroup /proc/$$/cgroup && mount --bind mountinfo /proc/$$/mountinfo && exec "$@"' -)
    if "${under_quota[@]}" true; then
        examine 0 "${under_quota[@]}" "$OPENPOP" doctor
        expect_finding "note CPUs a CPU quota allows 1 CPU, but the default team has "
    fi
fi

# The program, which must never run.
echo 'int creat(const char *, int); int needed(void); int main(void) { return creat("ran", 0600) + needed(); }' >main.c
echo 'int needed(void) { return 0; }' >needed.c
gcc -fPIC -c main.c needed.c
gcc -shared needed.o -o libmpi.so.999
gcc -static main.o needed.o -o static
gcc main.o -L. -l:libmpi.so.999 -o linked
printf '#!/bin/sh\n: >ran\n' >script
chmod +x script

examine 1 "$OPENPOP" doctor ./static
expect_finding "PROBLEM program .*statically linked -> Link it again"
examine 0 "$OPENPOP" doctor -- ./script
expect_finding "note script ./script is run by /bin/sh"
expect_finding "No problem so far"
examine 1 "$OPENPOP" doctor ./linked
expect_finding "PROBLEM libraries cannot find libmpi.so.999"
examine 1 env LD_LIBRARY_PATH=. "$OPENPOP" doctor ./linked
expect_finding "PROBLEM MPI"
expect_finding "note OpenMP it loads no OpenMP runtime"
expect_finding "ok libraries"
gcc -shared -x c /dev/null -o libmpi.so.999
examine 1 env LD_LIBRARY_PATH=. "$OPENPOP" doctor ./linked
expect_finding "PROBLEM libraries undefined symbol: needed"
truncate -s 2000 linked
examine 1 "$OPENPOP" doctor ./linked
expect_finding "PROBLEM libraries the loader refuses it"
[[ ! -e ran ]] || fail "a program ran"

expect_failure 127 "cannot find 'absent'" "$OPENPOP" doctor absent
expect_failure 125 "unknown option '-x'" "$OPENPOP" doctor -x
expect_failure 125 "without its arguments" "$OPENPOP" doctor ./static input
