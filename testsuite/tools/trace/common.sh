# shellcheck shell=bash disable=SC2034
# For tests that read a trace. Source it after support/common.sh.
command -v python3 >/dev/null || skip "python3 is missing"

TRACE=$SCRATCH/trace
TRACED=$PROGRAMS/runtime/observe/traced
DUMP=$PROGRAMS/tools/trace/dump
# What the traced program printed, if the conditions need it.
SHOWN=$SCRATCH/shown
: >"$SHOWN"

# expect_trace CONDITION...: see expect.py.
expect_trace() {
    { cat "$SHOWN" && "$DUMP" "$TRACE"; } >"$SCRATCH/dump" || fail "the trace does not open"
    python3 -B "$TOP_SRCDIR/testsuite/tools/trace/expect.py" "$SCRATCH/dump" "$@" ||
        fail "in the trace: $(head -n 300 "$SCRATCH/dump")"
}

# shows_calls COUNT: the trace has all of the first region, and so many calls in all.
shows_calls() {
    "$DUMP" "$TRACE" 2>/dev/null | awk -F '[ =]' -v wanted="$1" '
        $1 == "region" { regions++ }
        $1 == "region_total" { calls += $11 }
        $1 == "share_total" { barriers += $15 }
        END { exit !(regions == 1 && calls == wanted && barriers == 80) }'
}

# end_by HOW COMMAND...: runs the case `ending`, and lets it end once the trace shows its last region. Sets STATUS.
end_by() {
    rm -f "$TRACE"
    STATUS=0
    eventually shows_calls 2 | "${@:2}" "$TRACED" ending "$1" || STATUS=$?
}

# expect_survival WHY COMMAND...: the program ends well although its trace cannot be written, and says so once.
expect_survival() {
    local message
    message=$("${@:2}" 2>&1 >/dev/null) || fail "status $? after '$message'"
    expect_contains "$message" "$1; the program goes on without"
    expect_equal "$(grep -c OPENPOP_TRACE <<<"$message")" 1 "the number of messages"
}
