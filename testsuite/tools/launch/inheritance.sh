#!/bin/bash
# A program on a remote origin inherits what it would here. The ssh runs the command here, as a login would.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
require_cluster
cd "$SCRATCH"

cat >ssh <<'END'
#!/bin/bash
umask 022
ulimit -Sn 500 -Sc 0 -St unlimited -Sf unlimited
exec env --default-signal --ignore-signal=USR2 bash -c "${*: -1}"
END
chmod +x ssh
export OPENPOP_SSH=./ssh OPENPOP_INTERFACE=lo

# changed COMMAND...
changed() (
    umask 027
    ulimit -Sn 90 -St 1000 -Sf 100000
    exec env --ignore-signal=HUP,PIPE,CHLD --block-signal=USR1 nice -n 3 "$@"
)

# In a job, /proc shows the node library's own signals.
look=(python3 -IS -c 'import os, resource, signal
print(oct(os.umask(0)), os.nice(0), signal.pthread_sigmask(signal.SIG_BLOCK, []))
print([signal.getsignal(number) for number in (signal.SIGHUP, signal.SIGCHLD, signal.SIGUSR2)])
print([resource.getrlimit(number) for number in range(16)])')
command -v python3 >/dev/null || skip "python3 is missing"
look[0]=$(python3 -c 'import sys; print(sys.executable)')
here=$(changed "${look[@]}")
for hosts in 192.0.2.1 192.0.2.1,other; do
    run=("$OPENPOP" run --hosts "$hosts")
    expect_equal "$(changed "${run[@]}" "${look[@]}")" "$here" "the inheritance on $hosts"
    expect_failure 1 "Bad file descriptor" bash -c '"$@" <&-' - "${run[@]}" env LC_ALL=C cat
done
changed "${run[@]}" --placement spread --stats stats "$PROGRAMS/node/coherence/sharing" atomics
expect_equal "$(stat -c %a stats) $(grep -c '"faults": [1-9]' stats)" "640 2" "the file's mode, and the nodes that worked"

# The node with the lowest limit of open files decides how many connections there are.
sed -i 's/^umask.*/ulimit -n 50/; s/-Sn 500 //' ssh
OPENPOP_SHARDS=16 "$OPENPOP" run --hosts 127.0.0.1,a,b true
