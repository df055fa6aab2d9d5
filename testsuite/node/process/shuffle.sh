# shellcheck shell=bash
# Sourced after common.sh.

# shuffled SEED COMMAND...: runs a job whose threads migrate at random (shuffle.c), and checks that they did.
shuffled() {
    local -x SHUFFLE_SEED=$1 SHUFFLE_COUNT=$SCRATCH/migrations
    echo 0 >"$SHUFFLE_COUNT"
    LD_PRELOAD=$PROGRAMS/node/process/shuffle.so "${@:2}" || return
    (($(<"$SHUFFLE_COUNT") > 0)) || fail "no thread migrated with seed $1"
}
