#!/bin/bash
# Children take nothing of the job along. After exec it goes on.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/node/syscall/job.sh
. "$TOP_SRCDIR/testsuite/node/syscall/job.sh"

# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"

replaced() {
    local status=0 message
    message=$(run_in "$1" processes replaced 2>&1) || status=$?
    expect_equal "$status:$message" "${1:0:1}:" "the number of nodes and the message after exec"
}

# The child reads until the job has ended, and `cat` waits for the child.
keeps_stats() {
    [[ $1 != 1 ]] || return 0
    rm -f input && mkfifo input
    { OPENPOP_STATS=$STATS run_in "$1" processes survivor <input && touch ended; } | cat &
    { eventually test -e ended; } >input
    wait $!
    rm ended
    expect_stats 'len(nodes) > 1' 'nodes[-1]["faults"] > 0'
}

unset GLIBC_TUNABLES
in_each_setup run_in processes
in_each_setup prints unset processes environment
GLIBC_TUNABLES=glibc.malloc.check=0 in_each_setup prints glibc.malloc.check=0 processes environment
in_each_setup prints "$(run_in 1 processes inherited)" processes inherited
in_each_setup replaced
in_each_setup keeps_stats
