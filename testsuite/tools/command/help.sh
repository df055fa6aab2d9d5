#!/bin/bash
# Every command's --help, and the manual page and completion that come from it.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
cd "$SCRATCH"
type man python3 >/dev/null || skip "man and python3 are needed"
export PATH=${OPENPOP%/*}:$PATH

words_of() { tr -s ' \n' '\n' | tr '[:upper:]' '[:lower:]' | sed 's/:$//; /^$/d'; }

commands=$(openpop --help | sed -n '/^Commands:$/,/^$/s/^  \([a-z]*\) .*/\1/p')
expect_contains "$commands" doctor
for command in '' $commands; do
    openpop ${command:+"$command"} --help >help
    [[ $(head -1 help) == "Usage: openpop $command"* ]] || fail "'$command' has no usage"
    (($(wc -L <help) <= 100)) || fail "the help of '$command' is wider than 100 columns"
    sed -n '/^Examples:$/,/^$/p' help | grep -q "^  [^ ].*openpop\|^  openpop" || fail "'$command' has no examples"

    MANWIDTH=200 LC_ALL=C man --warnings -M "$TOP_BUILDDIR/share/man" "openpop${command:+-$command}" >page 2>warnings
    expect_equal "$(<warnings)" "" "the warnings about the page of '$command'"
    diff <(sed '1s/^Usage://' help | words_of) \
        <(sed '1,/^SYNOPSIS/d; /^DESCRIPTION/d; /^SEE ALSO/,$d' page | words_of) || fail "the page of '$command'"
done

mkdir folder
install /dev/null 'my app'
touch input.txt
echo '192.0.2.1 beta' >hosts
HOSTFILE=hosts python3 "$TOP_SRCDIR/testsuite/tools/command/tabs.py" "$TOP_SRCDIR/tools/main/completion.bash" >completed <<'END'
openpop to
openpop --v
openpop run --pla
openpop run --placement s
openpop run --placement=o
openpop run --stats inp
openpop run --shared-folder f
openpop run --shared-folder inp
openpop run --hosts alpha,be
openpop run -n inp
openpop run -n 2 --balance ./my
openpop run --hosts=me@alpha --bal
openpop run openp
openpop run ./app --pla
openpop run ./app inp
openpop topology --cal
openpop topology --sta
openpop topology inp
openpop calibrate -o inp
openpop doctor ./my
openpop nonsense inp
END
diff - completed <<'END'
openpop topology
openpop --version
openpop run --placement
openpop run --placement spread
openpop run --placement=origin
openpop run --stats input.txt
openpop run --shared-folder folder/
openpop run --shared-folder inp
openpop run --hosts alpha,beta
openpop run -n inp
openpop run -n 2 --balance ./my\ app
openpop run --hosts=me@alpha --balance
openpop run openpop
openpop run ./app --pla
openpop run ./app input.txt
openpop topology --calibration
openpop topology --sta
openpop topology inp
openpop calibrate -o input.txt
openpop doctor ./my\ app
openpop nonsense inp
END
