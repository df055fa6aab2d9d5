#!/bin/bash
# OPENPOP_STATS: the promised fields, and when and where the file is written.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
source "$TOP_SRCDIR/testsuite/support/stats.sh"

program=$PROGRAMS/runtime/observe/stats_program
export OMP_SCHEDULE=hetprobe
cd "$SCRATCH"

# A relative path, although the program changes its folder; and no file from its child.
preloaded OPENPOP_STATS=stats.json "$program" "$STATS"
expect_stats 'version == 1' \
    'nodes == [dict(threads=3, faults=0, fault_ns=0, pages_in=0, pages_prefetched=0, pages_out=0, messages=0,
                    posts=0, writes=0, bytes=0, arrivals=0, system_calls=0, homecomings=0, cpu_ns=0)]' \
    'domains and all(d["node"] == 0 and d["cpus"] > 0 for d in domains)' \
    '[(r["calls"], r["team_size"], len(r["loops"])) for r in regions] == [(2, 3, 0), (1, 2, 1)]' \
    'all(r["time_ns"] > 0 and r["decision"] == "one node" and r["reason"] for r in regions)' \
    'regions[0]["module"].endswith("/stats_program") and regions[0]["symbol"].startswith("run_region")' \
    'loops[0]["iterations"] == [1000] and loops[0]["calls"] == loops[0]["probes"] == 1' \
    'loops[0]["fault_period_ns"] is None and loops[0]["hardware_counters"] is False'
expect_equal "$(ls)" stats.json "the folder's files"

expect_stats 'waiting["decision"] == "unmeasured" and waiting["wakeup_ns"] is None'
if ! is_emulated; then
    preloaded OPENPOP_STATS=stats.json "$PROGRAMS/runtime/team/process" naps
    expect_stats 'waiting["decision"] == "estimated" and waiting["reason"]' \
        'waiting["spin_ns"] == min(max(50 * waiting["wakeup_ns"], 200_000), 3_000_000)'
fi
preloaded OPENPOP_STATS=stats.json OMP_WAIT_POLICY=passive "$program"
expect_stats '"waiting" not in globals()'

# A wrapper that runs no region keeps the program's file, but does write a missing one.
# shellcheck disable=SC2016
preloaded OPENPOP_STATS="$STATS" bash -c '"$0"; exit' "$program"
expect_stats 'len(regions) == 2'
if ! is_emulated; then
    rm "$STATS"
    preloaded OPENPOP_STATS="$STATS" bash -c exit
    expect_stats 'regions == []'
fi

# Any bytes in the program's name; and a link stays a link.
odd=$'a"\\\n\xff\xc3\xa9'
cp "$program" "$odd"
ln -s stats.json link
preloaded OPENPOP_STATS=link "./$odd"
expect_stats 'regions[0]["module"].endswith("/a\"\\\n\ufffd\u00e9")'
[[ -L link ]] || fail "the link was replaced"

preloaded OPENPOP_STATS=/dev/stdout "$program" >output
expect_equal "$(head -n 1 output)" "done" "the program's own output"
tail -n +2 output >"$STATS"
expect_stats 'len(regions) == 2'

expect_contains "$(preloaded OPENPOP_STATS=missing/stats.json "$program" 2>&1)" \
    "/missing/stats.json': No such file or directory"
