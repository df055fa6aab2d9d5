#!/bin/bash
# The tasks of a launcher run one program together, or are refused. The test sets the launcher's variables.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
cd "$SCRATCH"
export OPENPOP OPENPOP_SHARED_FOLDER=$SCRATCH OPENPOP_INTERFACE=lo

for sign in PMI_SIZE=2 MV2_COMM_WORLD_SIZE=2 FLUX_JOB_SIZE=3 JSM_NAMESPACE_SIZE=2 PALS_RANKID=1 PALS_LOCAL_SIZE=2 \
    ALPS_APP_PE=1; do
    expect_failure 125 "($sign)" env "$sign" "$OPENPOP" run touch ran
    expect_failure 125 "-n 1" env "$sign" SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0 "$OPENPOP" run touch ran
    expect_equal "$(env "$sign" "$OPENPOP" run -n 1 echo alone)" alone "the output under $sign"
done
expect_failure 125 "-n 1" env PMI_SIZE=2 MPI_LOCALNRANKS=1 SLURM_STEP_NUM_TASKS=2 "$OPENPOP" run touch ran
expect_failure 125 "(ALPS_APP_PE=0)" env ALPS_APP_PE=0 "$OPENPOP" run touch ran
expect_equal "$(ALPS_APP_PE=0 "$OPENPOP" run -n 1 echo alone)" alone "the output of aprun's first task"
expect_equal "$(PMI_SIZE=1 PMI_RANK=0 MPI_LOCALNRANKS=1 "$OPENPOP" run echo alone)" alone "the output of one task"

require_cluster

# step SCRIPT: runs it as srun --mpi=pmi2 would in three tasks, and ends as the first does.
step() {
    local rank tasks=()
    for rank in 0 1 2; do
        SLURM_STEP_NUM_TASKS=3 SLURM_PROCID=$rank PMI_SIZE=3 PMI_RANK=$rank bash -c "$1" &
        tasks+=($!)
    done
    wait "${tasks[@]:1}"
    wait "${tasks[0]}"
}

# refused PART SCRIPT
refused() {
    local said status=0
    said=$(step "$2" 2>&1) || status=$?
    [[ $status == 125 && $said == *"$1"*"-n 1'" && $said != *$'\n'* ]] || fail "status $status after '$said'"
}

mkdir 0 1 2
ln -s 0 link
for rank in 0 1 2; do echo "input $rank" >input-$rank; done
# shellcheck disable=SC2016
{
    refused "node 1 has '1' for argument 2, and the first task '0'" '"$OPENPOP" run touch ran $PMI_RANK'
    refused "node 1 has '1' for" '"$OPENPOP" run --placement origin touch ran $PMI_RANK'
    refused "node 2 has more arguments" '"$OPENPOP" run touch ran $( ((PMI_RANK == 2)) && echo more)'
    refused "node 2 runs 'mkdir', and the first task 'touch'" 'p=(touch touch mkdir); "$OPENPOP" run ${p[PMI_RANK]} ran'
    SLURM_STEP_NUM_NODES=3 SLURM_STEP_NODELIST='m,n[08,10]' refused "node 2 (n10) has more" \
        '"$OPENPOP" run touch ran $( ((PMI_RANK == 2)) && echo more)'
    refused "node 1 starts in '$(pwd -P)/1'" 'cd $PMI_RANK; "$OPENPOP" run touch ../ran'
    refused "node 1 has an input of its own" '"$OPENPOP" run touch ran <input-$PMI_RANK'
    [[ ! -e ran ]] || fail "a refused program ran"

    expect_equal "$(step '"$OPENPOP" run cat <input-0')" "input 0" "the output with one input"
    expect_equal "$(step '"$OPENPOP" run -n 1 cat <input-$PMI_RANK' | sort | xargs)" "input 0 input 1 input 2" \
        "the output with -n 1"
    step 'cd $( ((PMI_RANK)) && echo link || echo 0)
        "$OPENPOP" run --placement spread --stats stats "$TOP_BUILDDIR/testsuite/node/coherence/sharing" atomics'
}
expect_equal "$(grep -c '"faults": [1-9]' 0/stats)" 3 "the nodes that took part"
