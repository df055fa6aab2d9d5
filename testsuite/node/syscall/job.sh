# shellcheck shell=bash
# Sourced after common.sh, by the tests of this folder. Their programs are described in cases.h.
require_cluster
cd "$SCRATCH" || exit
ulimit -c 0

# Where a case runs. Each begins with its number of nodes, and 1 is libgomp.
SETUPS=(1 2 3 2-mprotect)

# run_in SETUP PROGRAM [CASE]
run_in() {
    local nodes=${1%%[!0-9]*} launcher=()
    ((nodes == 1)) || launcher=("$OPENPOP" run -n "$nodes" --placement spread)
    [[ $1 != *-mprotect ]] || local -x OPENPOP_MPROTECT=true
    timeout -k 5 $((60 * SLOWNESS)) "${launcher[@]}" "$PROGRAMS/node/syscall/$2" "$nodes" "${@:3}"
}

# in_each_setup COMMAND [ARGUMENT...]: runs COMMAND SETUP [ARGUMENT...].
in_each_setup() {
    local setup
    for setup in "${SETUPS[@]}"; do
        echo "+ $1 $setup ${*:2}" >&2
        "$1" "$setup" "${@:2}"
    done
}

# prints SETUP TEXT PROGRAM [CASE]
prints() {
    local output
    output=$(run_in "$1" "${@:3}")
    expect_equal "$output" "$2" "the output of ${*:3}"
}

# stops SETUP PART PROGRAM CASE: libgomp runs the case, and a job stops with PART in its message.
stops() {
    if [[ $1 == 1 ]]; then
        run_in 1 "${@:3}"
    else
        expect_failure 125 "$2" run_in "$1" "${@:3}"
    fi
}
