#!/bin/bash
# However a thread on another node ends the program, the job ends as the program would, and nothing is left.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/node/syscall/job.sh
. "$TOP_SRCDIR/testsuite/node/syscall/job.sh"

# ends SETUP CASE STATUS OUTPUT [SIGNAL]. Every process of the job holds the pipe of stderr, so its end shows that
# none is left.
ends() {
    local nodes=${1%%[!0-9]*} status=0 wanted='' message
    message=$(run_in "$1" endings "$2" 2>&1 >output) || status=$?
    message=$(grep openpop <<<"$message" || true)
    [[ -z ${5-} || $nodes == 1 ]] || wanted="openpop: the program got $5 on node ${NODE:-$((nodes - 1))} ($HOSTNAME)"
    expect_equal "$status" "$3" "the status of $2"
    expect_equal "$(<output)" "$4" "the output of $2"
    # shellcheck disable=SC2053
    [[ $message == $wanted ]] || fail "$2 says '$message', not '$wanted'"
}

# crashes CASE SIGNAL [OUTPUT]
crashes() {
    in_each_setup ends "$1" $((128 + $(kill -l "$2"))) "${3-}" "$2"
}

ulimit -S -s 1024
in_each_setup ends by_exit 3 'buffered goodbye'
in_each_setup ends by_quick_exit 4 ''
in_each_setup ends by_termination 143 ''
in_each_setup ends first_thread_ends 5 outlived
in_each_setup ends every_thread_ends 6 ''
in_each_setup ends holding_robust_mutex 0 inherited
crashes by_abort SIGABRT
crashes null_pointer SIGSEGV
crashes constant_written SIGSEGV
crashes null_call SIGSEGV
crashes division SIGFPE
crashes illegal SIGILL
crashes breakpoint SIGTRAP
crashes beyond_file SIGBUS
crashes overflow SIGSEGV
crashes overflow_with_handler SIGSEGV
crashes handled_first SIGSEGV handled
crashes blocked SIGFPE
NODE='[12]' crashes several_at_once SIGSEGV
