#!/bin/bash
# --remember on one machine.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"

cd "$SCRATCH"
program=$PROGRAMS/runtime/policy/remember_program
export OMP_SCHEDULE=hetprobe OMP_NUM_THREADS=2

# warnings PROGRAM [ARGUMENT...]
warnings() {
    { "$OPENPOP" run --remember kept --stats stats "$@" >/dev/null || echo "status $?"; } 2>&1 |
        sed '/False leaks are possible/d' # ASan says this of the threads that a forked child lacks.
}

expect_resumed() {
    expect_equal "$(warnings "$@")" "" "the warnings"
    expect_contains "$(<stats)" "an earlier run"
}

# expect_afresh WARNING PROGRAM [ARGUMENT...]
expect_afresh() {
    local said
    said=$(warnings "${@:2}")
    if [[ $1 ]]; then expect_contains "$said" "$1"; else expect_equal "$said" "" "the warnings"; fi
    [[ $(<stats) == *'"probes": '[1-9]* && $(<stats) != *"an earlier run"* ]] || fail "not afresh: $(<stats)"
}

expect_afresh "" "$program" "$SCRATCH/kept"
expect_resumed "$program"
expect_equal "$(grep -c ^loop kept)" 1 "the loops after two runs"

# Another binding of the team is another entry, and the first stays.
OMP_NUM_THREADS=3 expect_afresh "" "$program"
expect_equal "$(grep -c ^loop kept)" 2 "the loops after two team sizes"
expect_resumed "$program"

# A wrapper leaves the file alone, and the build id goes with a copy.
cp "$program" copy
is_emulated || expect_resumed bash -c './copy && true'
expect_resumed "$program"

# Whoever has the old file open keeps it.
ln kept old
expect_resumed "$program"
[[ ! kept -ef old ]] || fail "the file was written in place"

# What is ignored is replaced.
for edit in '1s/1/7/|format version 7' '/^end/d|damaged' '1s/.*/junk/|damaged' '/^domain/p|other nodes' \
    's/^program /&x/|another program'; do
    sed -i "${edit%|*}" kept
    expect_afresh "${edit#*|}" "$program"
    expect_resumed "$program"
done

# Without a build id, the time tells a new build.
cp "$PROGRAMS/runtime/policy/remember_unmarked" unmarked
expect_afresh "another program" ./unmarked
expect_contains "$(cat kept)" "program size-"
expect_resumed ./unmarked
touch -d 2001-01-01 unmarked
# Under emulation the process's own file is the emulator.
is_emulated || expect_afresh "another build" ./unmarked

cp "$TOP_SRCDIR/testsuite/runtime/policy/calibration-1.txt" calibration
expect_failure 0 "another kind of file" "$OPENPOP" run --remember calibration "$program"
cmp calibration "$TOP_SRCDIR/testsuite/runtime/policy/calibration-1.txt"
mkfifo pipe
expect_failure 0 "not a regular file" "$OPENPOP" run --remember pipe "$program"
expect_failure 0 "cannot write" "$OPENPOP" run --remember nowhere/kept "$program"
expect_failure 125 "that is the program" "$OPENPOP" run --remember copy ./copy

preloaded OPENPOP_REMEMBER=relative "$program"
expect_contains "$(cat relative)" "loop "
