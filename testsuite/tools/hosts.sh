#!/bin/bash
# Lists of hosts, with an ssh that notes its host and runs the command here.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
cd "$SCRATCH"

cat >ssh <<'END'
#!/bin/bash
echo "${*: -2:1}" >>called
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
refuses "line 1: 'b' cannot follow 'a'" 'a b'
refuses "'slots=many' cannot follow" 'a slots=many'
refuses "'n[1-4]' is not a host" 'n[1-4]'
refuses "hosts names no host" '# none\n'
refuses "is not text" 'a\0b'
refuses "64 nodes at most" "$(seq -f n%g 65)"
expect_failure 125 "cannot read the host file 'missing'" "$OPENPOP" run --hostfile missing true
expect_failure 125 "are both given" "$OPENPOP" run --hostfile hosts --hosts a true
expect_failure 125 "-n 3 needs as many different hosts" "$OPENPOP" run -n 3 --hosts a,b true
