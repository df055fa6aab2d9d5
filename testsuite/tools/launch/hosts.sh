#!/bin/bash
# Lists of hosts, with an ssh that notes its host and runs the command here.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
cd "$SCRATCH"

cat >ssh <<'END'
#!/bin/bash
[[ $1 == -p ]] && port=:$2
echo "${*: -2:1}$port" >>called
exec sh -c "${*: -1}"
END
chmod +x ssh
export OPENPOP_SSH=./ssh

# called OPTION...: the hosts after the first, which is this machine.
called() {
    : >called
    "$OPENPOP" run --placement origin --interface lo "$@" true
    LC_ALL=C sort called | xargs
}

# in_file TEXT
in_file() {
    printf '%b' "$1" >hosts
    called --hostfile hosts
}

expect_equal "$(called --hosts '127.0.0.1, a,me@b:4,[::2]:2,::3,A,')" "::2 ::3 a me@b" "a list"
expect_equal "$(called --hosts 127.0.0.1,a,b -n 2)" a "the first of a list"
for text in '127.0.0.1\na\nb' '\xef\xbb\xbf127.0.0.1\r\n\r\n# all\r\n a slots=4 # big\r\nb\tslots = 2 max_slots=8\r\n' \
    '127.0.0.1\ra\ra\rb\xc2\xa0\r'; do
    expect_equal "$(in_file "$text")" "a b" "the hosts in $text"
done
expect_equal "$(called --hosts '127.0.0.1 a  b')" "a b" "a list with spaces"
expect_equal "$(OPENPOP_HOSTS='127.0.0.1,n[08-10,7],me@gpu[1-2]-ib:4' called)" \
    "me@gpu1-ib me@gpu2-ib n08 n09 n10 n7" "ranges"
expect_equal "$(called --hosts '127.0.0.1 r[1-2]n[9-10] 192.0.2.[1, 3]')" \
    "192.0.2.1 192.0.2.3 r1n10 r1n9 r2n10 r2n9" "several ranges"
expect_equal "$(called --hosts '127.0.0.1,r[2,1]n[1-2]' -n 3)" "r2n1 r2n2" "the first of several ranges"

declare -A files=(
    [Grid Engine]='127.0.0.1 4 all.q@head UNDEFINED\na 2 long@a.example <NULL>\nb 2 all.q@b 0,0:0,1\nb 1 big@b 0\n'
    [MPICH]='127.0.0.1:4\na:2 binding=user:0,1 ifhn=a-ib\nb:2:mlx5_0\n'
    [Open MPI]='// all\n127.0.0.1 slots=4 max-slots=8\na count=2\nb slots=2 // new\n'
    [PBS]='127.0.0.1\n127.0.0.1\na\nb\na\nb\n'
    [LSF]='127.0.0.1 4 a 4 b 2\n'
    [bjobs]='4*127.0.0.1\n4*a\n2*b\n'
    [Ansible]='[all]\n127.0.0.1\na\nb\n'
    [echo]='127.0.0.1 a b\n'
)
for writer in "${!files[@]}"; do
    expect_equal "$(in_file "${files[$writer]}" 2>&1)" "a b" "the hosts from $writer"
done
expect_equal "$(in_file '127.0.0.1 4 me@a 2\nb user=you\nc username=us slots=2\n')" "me@a us@c you@b" "users"

expect_equal "$(in_file '127.0.0.1\na port=2222\na port=2223\nssh://me@b:22,ssh://[::2]:23\na port=2222')" \
    "::2:23 a:2222 a:2223 me@b:22" "ports"
expect_equal "$(called --hosts ssh://127.0.0.1:2222)" 127.0.0.1:2222 "another port of this machine"
for list in a:2222 a:22,a:222; do
    expect_equal "$(called --hosts "127.0.0.1,$list" 2>said)" a "the hosts in $list"
    expect_contains "$(<said)" "is taken for a count of slots"
done

for encoding in UTF-16LE UTF-16BE; do
    printf '\xef\xbb\xbf127.0.0.1\r\na\r\n' | iconv -f UTF-8 -t $encoding >hosts
    expect_equal "$(called --hostfile hosts)" a "the hosts in $encoding"
done

# refuses PART TEXT
refuses() {
    printf '%b' "$2" >hosts
    expect_failure 125 "$1" "$OPENPOP" run --hostfile hosts true
}

refuses "hosts, line 2: '-v' is not a host" 'a\r\n-v'
refuses "as /etc/hosts does" '192.0.2.1 a\n192.0.2.2 b b.example'
refuses "line 2: '[web]' is not a host" 'a\n[web]\nb'
refuses "a:2222 and a:2223 would be one node" 'a:2222\na:2223'
refuses "'65536' is not a port" 'a port=65536'
refuses "'slots=2' follows no host" 'a,slots=2'
refuses "'ansible_host=b' cannot follow 'a'" 'a ansible_host=b'
refuses "'2' is not a host" 'n1,2,3'
refuses "'slots=many' cannot follow" 'a slots=many'
for word in '[all]' 'n[4-1]' 'n[1-' 'n[]' 'n[1,]' 'n[a-c]' 'n[1:4]' 'n1]' 'n[1-9999999999]' '[1-2]' ^a 192.0.2.300; do
    refuses "'$word' is not a host" "a,$word"
done
refuses "1024 nodes at most, and 'n1025' is one more" 'n[1-999999999]'
refuses "100000 names at most" "n$(printf '[1,1,1,1]%.0s' {1..30})"
refuses "larger than 1 MiB" "$(printf '%1048577s' a)"
refuses "hosts names no host" '# none\n'
for text in 'a\0b' 'a\0b\n' '\xff\xfea\0b' '\xff\xfe\0\0a\0\0\0'; do
    refuses "is not text" "$text"
done
refuses "1024 nodes at most" "$(seq -f n%g 1025)"
expect_failure 125 "cannot read the host file 'missing'" "$OPENPOP" run --hostfile missing true
expect_failure 125 "are both given" "$OPENPOP" run --hostfile hosts --hosts a true
expect_failure 125 "-n 3 needs as many different hosts" "$OPENPOP" run -n 3 --hosts a,b true
