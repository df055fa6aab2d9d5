# shellcheck shell=bash disable=SC2034
# Sourced by every shell test. `make check` sets TOP_SRCDIR and TOP_BUILDDIR.
set -euo pipefail

LIBDIR=$TOP_BUILDDIR/lib/openpop
RUNTIME=$LIBDIR/libopenpop.so
OPENPOP=$TOP_BUILDDIR/bin/openpop
PROGRAMS=$TOP_BUILDDIR/testsuite
# A factor for the time limits of jobs, which take far longer on emulated CPUs.
SLOWNESS=${TEST_SLOWNESS:-1}

# The caller's settings must not change what a test sees.
for name in "${!OMP_@}" "${!GOMP_@}" "${!KMP_@}" "${!OPENPOP_@}"; do unset "$name"; done
[[ -z ${TEST_TRANSPORT-} ]] || export OPENPOP_TRANSPORT=$TEST_TRANSPORT
[[ -z ${TEST_SHARDS-} ]] || export OPENPOP_SHARDS=$TEST_SHARDS

SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

skip() {
    echo "SKIP: $*" >&2
    exit 77
}

# preloaded [NAME=VALUE...] PROGRAM [ARGUMENT...]
preloaded() {
    echo "+ $*" >&2
    env LD_PRELOAD="$RUNTIME" "$@"
}

# on_libgomp [NAME=VALUE...] PROGRAM [ARGUMENT...]: a run to compare with. The system's libgomp is not
# instrumented, so a sanitizer would report the synchronisation that it cannot see, and the leaks that are not ours.
on_libgomp() {
    env TSAN_OPTIONS="${TSAN_OPTIONS-}:report_bugs=0" LSAN_OPTIONS=detect_leaks=0 "$@"
}

# Whether the programs are cross-built and run by qemu-user. The system's own then cannot load our libraries.
is_emulated() {
    [[ -n ${QEMU_LD_PREFIX-} ]]
}

# expect_equal FOUND WANTED WHAT
expect_equal() {
    [[ $1 == "$2" ]] || fail "$3: found '$1', wanted '$2'"
}

# expect_contains TEXT PART
expect_contains() {
    [[ $1 == *"$2"* ]] || fail "'$2' is missing from: $1"
}

# expect_failure STATUS PART COMMAND...: the command ends with STATUS, and PART is in what it says on stderr.
expect_failure() {
    local status=0 message
    echo "+ ${*:3}" >&2
    message=$("${@:3}" 2>&1 >/dev/null) || status=$?
    expect_contains "$message" "$2"
    expect_equal "$status" "$1" "the status after '$message'"
}

# eventually COMMAND...: waits until it succeeds.
eventually() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < deadline)) || fail "never true: $*"
        sleep 0.01
    done
}

# Skips the test if this build or this kernel cannot run jobs of several nodes. Nothing else skips it.
require_cluster() {
    local message
    if is_emulated; then skip "jobs do not run under emulation"; fi
    message=$("$OPENPOP" run -n 2 --placement spread true 2>&1) && return
    [[ $message == *"this system does not allow"* || $message == *"without cluster support"* ]] && skip "$message"
    fail "a job of two nodes does not start: $message"
}
