# shellcheck shell=bash
# For tests that build the project again in another way. Source it after common.sh.

# The make that runs this test passes on its own list of tests, and the log that it is writing.
unset MAKEFLAGS MAKEOVERRIDES MFLAGS TESTS TEST_LOGS TEST_SUITE_LOG TEST_TIMEOUT

# build_variant NAME [CONFIGURE_ARGUMENT...]: builds for one machine, tests included, and enters that build.
# The build is kept, so a second run compiles only what has changed.
build_variant() {
    local folder=$TOP_BUILDDIR/variants/$1
    mkdir -p "$folder"
    cd "$folder" || exit
    if [[ ! -f Makefile || $(cat arguments) != "$*" ]]; then
        rm -rf "${folder:?}"/*
        "$TOP_SRCDIR/configure" --quiet --disable-cluster --enable-werror --enable-assertions "${@:2}"
        echo "$*" >arguments
    fi
    make -s -j"${BUILD_JOBS:-$(nproc)}" check-programs >/dev/null
}

NATIVE_TESTS='^testsuite/tools/(command|launch|doctor|calibrate|topology)/.*\.sh$|/harness.sh$'

# check_variant WRAPPER...: runs `make check` in the current build, less the tests of the `openpop` command and of
# bench.py. Those preload the runtime into the system's own programs, and start the native compilers.
check_variant() {
    local tests
    tests=${VARIANT_TESTS:-$(make -s list-tests | grep -vE "$NATIVE_TESTS" | paste -sd' ')}
    VERBOSE=1 "$@" make -s check TESTS="$tests" TEST_TIMEOUT=600
}
