# shellcheck shell=bash disable=SC2034
# Sourced by every shell test. `make check` sets TOP_SRCDIR and TOP_BUILDDIR.
set -euo pipefail

LIBDIR=$TOP_BUILDDIR/lib/openpop
RUNTIME=$LIBDIR/libopenpop.so
OPENPOP=$TOP_BUILDDIR/bin/openpop
PROGRAMS=$TOP_BUILDDIR/testsuite

# The caller's settings must not change what a test sees.
for name in "${!OMP_@}" "${!GOMP_@}" "${!OPENPOP_@}"; do unset "$name"; done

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

# expect_equal FOUND WANTED WHAT
expect_equal() {
    [[ $1 == "$2" ]] || fail "$3: found '$1', wanted '$2'"
}

# expect_contains TEXT PART
expect_contains() {
    [[ $1 == *"$2"* ]] || fail "'$2' is missing from: $1"
}
