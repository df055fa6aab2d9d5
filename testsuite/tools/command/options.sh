#!/bin/bash
# The command line: help, options, their variables, and what is said of bad ones.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/launch/launcher.sh
. "$TOP_SRCDIR/testsuite/tools/launch/launcher.sh"

expect_contains "$("$OPENPOP" --help)" "  run "
[[ $("$OPENPOP" --version) =~ ^openpop\ [0-9]+\.[0-9]+\.[0-9]+$ ]] || fail "no version"
for part in --nodes OPENPOP_NODES --placement OPENPOP_PLACEMENT --stats OPENPOP_STATS; do
    expect_contains "$("$OPENPOP" run --help)" "$part"
done
help_to_full_disk() { "$OPENPOP" --help >/dev/full; }
expect_failure 125 "cannot write" help_to_full_disk

expect_failure 125 "no command given: use run" "$OPENPOP"
expect_failure 125 "unknown command 'walk': use run" "$OPENPOP" walk
expect_failure 125 "no program given" "$OPENPOP" run
expect_failure 125 "no program given" "$OPENPOP" run -n 1 --
expect_failure 125 "unknown option '--nodesx': use -n N, --placement auto|spread|origin" "$OPENPOP" run --nodesx true
expect_failure 125 "unknown option '-x'" "$OPENPOP" run -n 1 -xy true
expect_failure 125 "unknown option '--output'" "$OPENPOP" run --output file true
expect_failure 125 "-n needs a value" "$OPENPOP" run -n
for count in 0 -1 1025 2.5 two '' 99999999999999999999; do
    expect_failure 125 "-n cannot be '$count': use " "$OPENPOP" run -n "$count" true
done
expect_failure 125 "1024" "$OPENPOP" run -n 1025 true
expect_failure 125 "--placement cannot be 'far': use auto, spread or origin" "$OPENPOP" run --placement=far true
expect_failure 125 "--stats cannot be ''" "$OPENPOP" run --stats= true
expect_failure 125 "OPENPOP_NODES cannot be 'many'" env OPENPOP_NODES=many "$OPENPOP" run true

for form in '-n 1' -n1 '--nodes 1' --nodes=1 '-n 3 -n 1'; do
    read -ra words <<<"$form"
    expect_equal "$(OPENPOP_NODES=many "$OPENPOP" run "${words[@]}" printenv OPENPOP_NODES)" 1 "$form"
done
expect_equal "$(OPENPOP_NODES='' "$OPENPOP" run echo -e --help -n 2>&1)" "--help -n" "the program's own options"

expect_equal "$("$OPENPOP" run --balance printenv OPENPOP_BALANCE)" true "a switch before the program"
expect_equal "$(OPENPOP_BALANCE=true "$OPENPOP" run --balance=false printenv OPENPOP_BALANCE)" false "a switch's value"
expect_equal "$("$OPENPOP" run echo -- -n 2)" "-- -n 2" "the program's own --"

# The statistics file is emptied first, and keeps its place if the program changes directory.
expect_equal "$("$OPENPOP" run --stats 'a b.json' printenv OPENPOP_STATS)" "$(pwd -P)/a b.json" "--stats"
echo old >old.json
expect_equal "$("$OPENPOP" run --stats old.json cat old.json)" "" "old statistics"
expect_equal "$(OPENPOP_STATS=s "$OPENPOP" run printenv OPENPOP_STATS)" "$(pwd -P)/s" "OPENPOP_STATS"
echo earlier >log
"$OPENPOP" run --stats /dev/stdout true >>log
"$OPENPOP" run --stats /dev/fd/3 true 3>>log
expect_contains "$(<log)" earlier
expect_failure 125 "'no/s': No such file" "$OPENPOP" run --stats no/s touch ran
expect_failure 125 "'.': Is a directory" "$OPENPOP" run --stats . touch ran
[[ ! -e ran ]] || fail "the program ran although its statistics had nowhere to go"
cp "$WHICH_RUNTIME" app
expect_failure 125 "that is the program" "$OPENPOP" run --stats app ./app
expect_failure 127 "cannot find 'input'" "$OPENPOP" run --stats app input
cmp app "$WHICH_RUNTIME"
