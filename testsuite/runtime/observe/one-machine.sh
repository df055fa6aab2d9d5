#!/bin/bash
# OPENPOP_TRACE on one machine: what is recorded, which process writes, and how a trace ends.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/trace/common.sh
. "$TOP_SRCDIR/testsuite/tools/trace/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"

cd "$SCRATCH"
traced=(env LD_PRELOAD="$RUNTIME" OPENPOP_TRACE=trace)

echo "an older and longer file" | tee "$TRACE" >old
"${traced[@]}" HWLOC_SYNTHETIC='package:2 core:1 pu:1' OPENPOP_DOMAINS=socket OMP_MAX_ACTIVE_LEVELS=2 "$TRACED" regions
expect_equal "$(stat -c %a "$TRACE")" 600 "the mode of a trace that replaces a file"
build_id=$(readelf -n "$TRACED" | awk '/Build ID/ { print $3 }')
expect_trace 'complete and not fault and not dropped' 'start[0].node_count == 1 and len(domain) == 2' \
    'start[0].text.endswith("traced regions")' \
    "[(m.text, m.build_id) for m in module if m.flags == 1] == [('$(realpath "$TRACED")', '$build_id')]" \
    'any("libgomp-openpop" in m.text for m in module if m.flags == 2)' \
    'sorted((r.level, r.team_size) for r in region) == [(1, 2), (2, 3), (2, 3)]' \
    '60e6 <= total(region, "ns", level=1) <= total(region_total, "ns", level=1) < 1.5 * total(region, "ns", level=1)' \
    'all("regions._omp_fn" in source(r.region) for r in region)' \
    '[total(share_total, "barriers", level=1, thread=t, domain=t) for t in (0, 1)] == [20, 20]' \
    'total(share_total, "calls", level=2) == 6' \
    'total(single_total, "count") == 20 and "regions" in source(single_total[0].code)'

rm "$TRACE"
(umask 0 && "${traced[@]}" "$TRACED" tiny 200000)
expect_equal "$(stat -c %a "$TRACE")" 600 "the mode of a new trace"
expect_trace 'total(region_total, "calls") == 200000' \
    '0 <= 200000 - len(region) - total(dropped, "thinned_calls") <= total(dropped, "others")'

"${traced[@]}" OMP_SCHEDULE=hetprobe "$TRACED" probed
expect_trace 'any(d.subject == 0 and "probed" in source(d.code) and d.text.endswith(".") for d in decision)'

echo "The statistics and the trace both get every event." >&2
"${traced[@]}" OPENPOP_STATS="$STATS" "$TRACED" tiny 300
expect_trace 'total(region_total, "calls") == 300'
expect_stats '[region["calls"] for region in regions] == [300]'

echo "Children and wrappers leave the file alone." >&2
if ! is_emulated; then
    "${traced[@]}" "$TRACED" children
    expect_trace 'complete and start[0].text.endswith("children")' '[r.team_size for r in region] == [2, 2]'
    # shellcheck disable=SC2016
    "${traced[@]}" bash -c '"$0" tiny 3; true; exit' "$TRACED"
    expect_trace 'complete and len(region) == 3'
    rm "$TRACE"
    "${traced[@]}" bash -c exit
    expect_trace 'complete and not region'
fi

# A sanitizer cannot join the main thread.
if ! grep -qa '__[at]san_init' "$RUNTIME"; then
    "${traced[@]}" "$TRACED" last-thread
    expect_trace 'complete and len(region) == 1'
fi

"${traced[@]}" OPENPOP_TRACE=/dev/stdout "$TRACED" | cat >"$TRACE"
expect_trace 'complete and len(region) == 1'

for how in _exit kill; do
    end_by "$how" "${traced[@]}"
    [[ $STATUS -eq 3 || $STATUS -eq 137 ]] || fail "status $STATUS after $how"
    expect_trace 'cut and not end and len(region) == 1' 'total(region_total, "calls") == 2' \
        'total(share_total, "barriers") == 80'
done

echo "A file that cannot be written does not end the run." >&2
expect_survival "No such file or directory" "${traced[@]}" OPENPOP_TRACE=missing/trace "$TRACED"
expect_survival "No space left on device" "${traced[@]}" OPENPOP_TRACE=/dev/full "$TRACED"
expect_survival "File too large" prlimit --fsize=100 "${traced[@]}" "$TRACED"
expect_survival "File too large" prlimit --fsize=20000 "${traced[@]}" "$TRACED" tiny
expect_trace 'cut and module'
expect_survival "another process is writing it" flock old "${traced[@]}" OPENPOP_TRACE=old "$TRACED"
expect_equal "$(cat old)" "an older and longer file" "the other process's file"
rm "$TRACE"
eventually shows_calls 1 | expect_survival "the program has closed its descriptor" "${traced[@]}" "$TRACED" closing own
[[ ! -s own ]] || fail "the trace went into the program's file"
