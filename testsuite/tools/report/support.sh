# shellcheck shell=bash
# For tests of `openpop report`. Source it after common.sh.
command -v python3 >/dev/null || skip "python3 is missing"
grep -q '^#define OPENPOP_LIBDW' "$TOP_BUILDDIR/config/config.h" || skip "this build has no libdw, and so no report"
cd "$SCRATCH" || exit

KNOWN=$PROGRAMS/tools/report/known

# with_work NANOSECONDS [OTHERS]: makes run.trace from real.trace, with fixed times: see retime.c.
with_work() {
    "$PROGRAMS/tools/report/retime" real.trace run.trace "$@"
}

# trace_job COMMAND...: records it on two nodes, as if its threads did little work.
trace_job() {
    local status=0
    echo "+ ${*@Q}" >&2
    rm -f real.trace
    OMP_NUM_THREADS=2 "$OPENPOP" run -n 2 --placement spread --trace real.trace "$@" >output || status=$?
    with_work 1000
    return $status
}

# expect_report CONDITION...: Python expressions on the JSON of run.trace; see conditions.py.
expect_report() {
    "$OPENPOP" report --json run.trace >report.json
    python3 -IS "$TOP_SRCDIR/testsuite/tools/report/conditions.py" report.json "$@" ||
        fail "in the report: $("$OPENPOP" report run.trace)"
}

# The text report with its lines joined, so that a phrase is found wherever they break.
report_text() {
    "$OPENPOP" report "$@" run.trace | tr -s ' \n' ' '
}

# Records a program whose path, arguments, source file and variable all have names that mean something in HTML, in
# JSON or to a terminal, or are not UTF-8.
trace_odd_names() {
    local odd=$'</script><b id=injected>"\'\\\e[2J\a\xff\xc2\x9b\xe2\x80\xae\xc3\xa9'
    mkdir -p "$(dirname "$odd")"
    objcopy --redefine-sym "counts=$odd" "$KNOWN" "$odd"
    trace_job "./$odd" odd $'line\nbreak</title><!--'
}
