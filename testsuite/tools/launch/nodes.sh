#!/bin/bash
# What each node of a job is handed. The mock checks the connections and the CPUs itself.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/launch/launcher.sh
. "$TOP_SRCDIR/testsuite/tools/launch/launcher.sh"
use_mock_cluster

for nodes in 2 3 64; do
    expect_equal "$(echo in | "$OPENPOP" run -n $nodes cat 2>&1)" in "the output of $nodes nodes"
    expect_equal "$(reported $((nodes - 1)) nodes)" $nodes "the node count"
    expect_equal "$(reported 0 crowded)" $((nodes > $(nproc))) "crowded"
    for field in stack code; do
        expect_equal "$(reported $((nodes - 1)) $field)" "$(reported 0 $field)" "the address of the $field"
    done
done
OPENPOP_NODES=5 "$OPENPOP" run true
expect_equal "$(reported 0 nodes)" 5 "OPENPOP_NODES"
OPENPOP_PAGE_HOLD=321 OPENPOP_READ_AHEAD=7 "$OPENPOP" run -n 2 true
expect_equal "$(reported 1 hold) $(reported 1 read_ahead)" "321 7" "the settings of the page protocol"

expect_equal "$(LD_PRELOAD=libm.so.6 "$OPENPOP" run -n 2 printenv LD_PRELOAD)" \
    "$LIBDIR/libopenpop-cluster.so:$LIBDIR/libopenpop-malloc.so:$LIBDIR/libopenpop.so:$LIBDIR/libomp.so.5:libm.so.6" "preloads"
expect_equal "$(GLIBC_TUNABLES=glibc.malloc.perturb=1 "$OPENPOP" run -n 2 printenv GLIBC_TUNABLES)" \
    glibc.malloc.perturb=1:glibc.pthread.rseq=0 "tunables"

# Descriptors: just under the limit, around those that the caller passes, and with closed standard streams.
job_number() (ulimit -Sn "$1" && "$OPENPOP" run -n "$2" printenv OPENPOP_JOB)
expect_equal "$(job_number 1024 2)" 1015 "the job's descriptor"
expect_equal "$(job_number 40 3)" 31 "the job's descriptor under a low limit"
expect_equal "$(job_number 40 3 31</dev/null)" 30 "the job's descriptor beside the caller's"
expect_equal "$(ulimit -Sn 40 && "$OPENPOP" run -n 30 sh -c 'ulimit -n')" 40 "the program's limit, too low for the launcher"
(ulimit -n 40 && expect_failure 125 "a limit of 40 open files is too low for 30 nodes" job_number 40 30)
"$OPENPOP" run -n 3 true <&- >&- 2>&-

descriptors() { find "/proc/$1/fd" -lname "$2" -printf '%f\n' | sort -n | xargs; }
ulimit -Sn 1024
exec </dev/null
inherited=$(descriptors $$ 'socket:*')
start_job 3 "$HELPERS/log-signals" 'an argument'
origin=/proc/$(reported 0 pid)
expect_equal "$(descriptors "$SUPERVISOR" 'socket:*' | wc -w)" $(($(wc -w <<<"$inherited") + 1)) "the supervisor's sockets"
expect_equal "$(reported 0 group)" "$(cut -d' ' -f5 /proc/$$/stat)" "the origin's process group"
for node in 0 1 2; do
    pid=$(reported $node pid)
    expect_equal "$(descriptors "$pid" 'socket:*')" "${inherited:+$inherited }1013 1014" "node $node's sockets"
    cmp "/proc/$pid/environ" "$origin/environ"
    cmp "/proc/$pid/cmdline" "$origin/cmdline"
    [[ /proc/$pid/fd/2 -ef err ]] || fail "node $node lost stderr"
    ((node == 0)) && continue
    expect_equal "$(reported $node group)" "$pid" "node $node's process group"
    expect_equal "$(readlink "/proc/$pid/fd/"{0,1} | xargs)" "/dev/null /dev/null" "node $node's streams"
done
kill "$SUPERVISOR"
expect_job_end 42 3

# A program whose loader is missing is only found out by exec. One node says so.
sed 's|/ld-linux|/no-linux|' "$HELPERS/log-signals" >unloadable
chmod +x unloadable
expect_failure 127 "" "$OPENPOP" run -n 3 ./unloadable
expect_equal "$("$OPENPOP" run -n 3 ./unloadable 2>&1)" "openpop: cannot run './unloadable': its interpreter is missing" \
    "the message"

rm "$LIBDIR/libopenpop-cluster.so"
expect_failure 125 "libopenpop-cluster.so: the installation is incomplete" "$OPENPOP" run -n 2 true
