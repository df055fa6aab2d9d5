# shellcheck shell=bash disable=SC2034
# Sourced by the launcher's tests, after support/common.sh.

HELPERS=$PROGRAMS/tools/launch
WHICH_RUNTIME=$PROGRAMS/support/which-runtime
cd "$SCRATCH" || exit

# Points OPENPOP at a copy of the command that has mock-cluster.c in place of the cluster's libraries.
use_mock_cluster() {
    LIBDIR=$(pwd -P)/mock/lib/openpop
    mkdir -p mock/bin "$LIBDIR" reports
    cp "$OPENPOP" mock/bin
    ln -s "$RUNTIME" "${RUNTIME%/*}/libomp.so.5" "${RUNTIME%/*}/libgomp-openpop.so.1" "$LIBDIR"
    ln -s "$HELPERS/mock-cluster.so" "$LIBDIR/libopenpop-cluster.so"
    ln -s "$HELPERS/mock-cluster.so" "$LIBDIR/libopenpop-malloc.so"
    OPENPOP=$SCRATCH/mock/bin/openpop
    export MOCK_REPORTS=$SCRATCH/reports
    require_cluster
}

# reported NODE FIELD
reported() {
    sed -n "s/^$2 //p" "$MOCK_REPORTS/$1"
}

# state_of PID: R, S, T and so on; nothing if it has ended.
state_of() {
    sed -n 's/^State:\t\([^ZX]\).*/\1/p' "/proc/$1/status" 2>/dev/null || true
}

has_ended() { [[ -z $(state_of "$1") ]]; }
is_stopped() { [[ $(state_of "$1") == T ]]; }
is_going() { [[ $(state_of "$1") == [RS] ]]; }

# file_is FILE TEXT
file_is() { [[ -e $1 && $(<"$1") == "$2" ]]; }

# start_job NODES PROGRAM...: starts it in the background. Sets SUPERVISOR once it has printed "ready".
start_job() {
    rm -f out
    env --default-signal "$OPENPOP" run -n "$@" >out 2>err &
    SUPERVISOR=$!
    eventually file_is out ready
}

# expect_job_end STATUS NODES
expect_job_end() {
    local status=0 node
    wait "$SUPERVISOR" || status=$?
    expect_equal "$status" "$1" "the job's status"
    for ((node = 0; node < $2; node++)); do
        [[ ! -e /proc/$(reported $node pid) ]] || fail "node $node outlived the job"
    done
}
