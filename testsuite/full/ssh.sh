#!/bin/bash
# Jobs over real ssh, and how they fail.
# shellcheck source=testsuite/full/machines.sh
. "$TOP_SRCDIR/testsuite/full/machines.sh"
require_commands "openssh-server and openssh-client" sshd ssh ssh-keygen
make_machines

mkdir /run/sshd
ssh-keygen -q -t ed25519 -N '' -f key
echo "* $(<key.pub)" >known
printf '%s\n' "HostKey $PWD/key" "AuthorizedKeysFile $PWD/key.pub" "StrictModes no" "PidFile none" \
    "SetEnv HOME=$PWD" >sshd.conf
printf '%s\n' "IdentityFile $PWD/key" "UserKnownHostsFile $PWD/known" "KexAlgorithms curve25519-sha256" >ssh.conf
echo "echo a talkative login" >.bashrc
is_listening() { [[ -n $(on "$1" ss -Hltn) ]]; }
for machine in n1 n2 n3; do
    on $machine "$(command -v sshd)" -f "$PWD/sshd.conf"
    eventually is_listening $machine
done
export OPENPOP_SSH="ssh -F $PWD/ssh.conf"
run=("$OPENPOP" run)

works 2 "${run[@]}" --hosts head,n1
printf '# ours\r\n\r\nn1 slots=2\r\nroot@10.88.0.2\r\nn3:4\r\nn1\r\n' >hostfile
works 3 "${run[@]}" --hostfile hostfile
works 2 "${run[@]}" --hosts 'fd88::1,[fd88::2]'
expect_failure 125 "head has no interface 'ib7'" "${run[@]}" --hosts head,n1 --interface ib7 true

# shellcheck disable=SC2016
words=('' 'a  b' "it's" '"$HOME" `id` * \ ;' $'new\nline' $'\xff' -n)
for hosts in head,n1 n1,n2; do
    # shellcheck disable=SC2016
    found=$(ulimit -Ss 4000 && echo input | WORD=${words[3]} "${run[@]}" --hosts $hosts bash -c \
        'read -r line; printf "[%s]" "$line" "$WORD" "$PWD" "$(ulimit -s)" "$@"; exit 7' - "${words[@]}" || echo $?)
    expect_equal "$found" "$(printf '[%s]' input "${words[3]}" "$PWD" 4000 "${words[@]}")7" "the start on $hosts"
done
expect_equal "$(umask 057 && nice -n 4 "${run[@]}" --hosts 'ssh://n[1-2]:22' bash -c 'umask; nice' | xargs)" \
    "0057 $(nice -n 4 nice)" "the umask and the niceness"
expect_equal "$(seq 1000000 | "${run[@]}" --hosts n1,n2 cat | cksum)" "$(seq 1000000 | cksum)" "the output"

# Files that differ in one byte at their ends, and so load alike.
library=$(ldd "$RUNTIME" | awk '/libc.so/ { print $3 }')
for folder in local local-n1 local-n2; do cp "$SHARING" "$library" $folder; done
echo >>local-n1/sharing
echo >>"local-n2/${library##*/}"
expect_failure 125 "node 1 (n1) is refused: its 'local/sharing' differs" "${run[@]}" --hosts head,n1 local/sharing atomics
LD_LIBRARY_PATH=$PWD/local expect_failure 125 "node 1 (n2) is refused: its '$PWD/local/${library##*/}' differs" \
    "${run[@]}" --hosts head,n2 local/sharing atomics
expect_failure 125 "node 1 (n3) is refused: it cannot run 'local/sharing'" "${run[@]}" --hosts head,n3 local/sharing atomics
expect_failure 125 "cannot start node 1 (n9)" "${run[@]}" --hosts head,n9 true
expect_failure 125 "n2 has no interface 'br0'" "${run[@]}" --hosts head,n2 --interface br0 true

# A host with the CPU of 2008, emulated.
if command -v qemu-x86_64-static >/dev/null && grep -qw avx2 /proc/cpuinfo; then
    printf 'exec qemu-x86_64-static -cpu Nehalem %q join\n' "$OPENPOP" >old-cpu
    expect_failure 125 "node 1 (head) is refused: its CPUs lack" "${run[@]}" --ssh 'bash old-cpu' --hosts head,old true
    expect_failure 125 " avx2 " "${run[@]}" --ssh 'bash old-cpu' --hosts head,old true
else
    echo "SKIP: an older CPU, which needs qemu-user-static and a CPU with AVX2" >&2
fi

expect_contains "$("$OPENPOP" calibrate --hosts n1,n2 --output measured)" "Pages from node 0"
expect_equal "$("${run[@]}" --hosts n1,n2 --calibration measured "$SHARING" barriers 2>&1)" "" "the warnings"

start_endless "${run[@]}" --hosts n1,n2,n3 --interface eth1
expect_equal "$(on n2 ss -Htnp | grep '"sharing"' | grep -c 'fd88::2\].*fd88::[13]\]')" 2 "the connections on eth1"
for machine in n1 n2 n3; do
    expect_equal "$(on $machine ss -Hltnp | grep -vc sshd)" 0 "the listeners that are left on $machine"
done
kill -KILL "$(processes_of "$SHARING" n3)"
expect_end 125 "node 2 (n3) died of signal 9"

start_endless "${run[@]}" --hosts head,n1
kill -INT $JOB
expect_end 130 "node 0 (head) died of signal 2"
start_endless "${run[@]}" --hosts n1,n2
kill -INT $JOB
expect_end 130 "the launcher got a signal"
for hosts in head,n1 n1,n2; do
    start_endless "${run[@]}" --hosts $hosts
    kill -KILL $JOB
    expect_end 137
done
cp "$(command -v sleep)" nap
SHARING=$PWD/nap start_endless "${run[@]}" --hosts n1 sh -c 'echo running; exec ./nap 1000'
kill -KILL $JOB
SHARING=$PWD/nap expect_end 137

start_endless "${run[@]}" --hosts head,n1 --link-timeout 2
stop_for_a_while n1
ip link set n1-0 nomaster
expect_end 125 "node 1 (n1) has been silent for 2 s"
expect_failure 125 "node 1 (n1) did not arrive" "${run[@]}" --hosts head,n1 --join-timeout 1 true

ip link set n1-0 master br0
start_endless "${run[@]}" --hosts head,n2,n3 --link-timeout 2
for machine in n2 n3; do ip link set $machine-0 type bridge_slave isolated on; done
expect_end 125 "has lost its link to node"
