#!/bin/bash
# Jobs under real Slurm and Open MPI, and how they fail.
# shellcheck source=testsuite/full/machines.sh
. "$TOP_SRCDIR/testsuite/full/machines.sh"
require_commands "slurmctld, slurmd, slurm-client and munge" slurmctld slurmd srun munged
require_commands "openmpi-bin and libopenmpi-dev" mpirun.openmpi mpicc.openmpi
(($(nproc) > 1)) || skip "binding to one core of many needs two CPUs"
make_machines

state=/run/slurm
mkdir -p $state/{saved,n1/tmp,n2/tmp} /run/munge
export SLURM_CONF=$state/slurm.conf OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
cat >$SLURM_CONF <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
StateSaveLocation=$state/saved
SlurmdSpoolDir=$state/%n
TmpFS=$state/%n/tmp
SlurmctldPidFile=$state/head.pid
SlurmdPidFile=$state/%n.pid
SlurmctldLogFile=$state/head.log
SlurmdLogFile=$state/%n.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
MpiDefault=none
MailProg=/bin/true
NodeName=n[1-2] CPUs=2
PartitionName=all Nodes=ALL Default=YES State=UP
END
mungekey --create --keyfile $state/key
munged --force --key-file=$state/key --log-file=$state/munge.log --pid-file=$state/munge.pid --seed-file=$state/seed
slurmctld -c -i
for machine in n1 n2; do on $machine slurmd -N $machine; done
is_idle() { [[ $(sinfo -h -t idle -o '%D %t') == "2 idle" ]]; }
eventually is_idle
run=("$OPENPOP" run)
mpirun_here=(mpirun.openmpi --host head:2 --mca ras ^slurm --mca plm isolated --oversubscribe --bind-to none)

# One allocation for most steps, since Slurm takes a while to hand the nodes on.
SLURM_JOB_ID=$(salloc -N2 --exclusive --no-shell 2>&1 | sed -n 's/.*Granted job allocation //p')
export SLURM_JOB_ID
works 2 srun -N2 "${run[@]}"
OMP_NUM_THREADS=32 srun -N2 -n32 --overcommit "${run[@]}" --stats "$STATS" "$SHARING" sweeps
expect_work 32
OPENPOP_SHARED_FOLDER=/nowhere works 2 srun -N2 --mpi=pmix "${run[@]}"
works 2 "${mpirun_here[@]}" "${run[@]}"
expect_equal "$(seq 300000 | srun -N2 "${run[@]}" cat | cksum)" "$(seq 300000 | cksum)" "the output"
expect_failure 7 "" srun -N2 "${run[@]}" sh -c 'exit 7'

works 2 srun -N2 --mpi=pmi2 "${run[@]}"

# Only PMIx tells how many tasks there are.
report=$("${mpirun_here[@]}" env -u OMPI_COMM_WORLD_SIZE "$OPENPOP" calibrate)
expect_equal "$(grep -c 'Pages from node 0' <<<"$report")" 1 "the number of calibrations of two nodes"

expect_failure 125 "offers no PMIx" srun -N2 --mpi=pmix env PMI_SIZE=4 MPI_LOCALNRANKS=2 "${run[@]}" true

printf '%s\n' "0-1 $OPENPOP run echo %t" >several
expect_failure 125 "node 1 (n2) has '1' for argument 1" srun -N2 --multi-prog several
expect_failure 125 "-n 1" srun -N2 --mpi=pmix --multi-prog several
expect_failure 125 "runs 'false'" "${mpirun_here[@]}" -n 1 "${run[@]}" true : -n 1 "${run[@]}" false
expect_equal "$(OPENPOP_NODES=1 srun -N2 --multi-prog several | sort | xargs)" "0 1" "the output with -n 1"

cpu=$(sed -n 's/^Cpus_allowed_list:\t\([0-9]*\).*/\1/p' /proc/self/status)
expect_failure 0 "node 0 (n1) is bound to one core" srun -N2 taskset -c "$cpu" "${run[@]}" true
expect_failure 0 "give mpirun --bind-to none" "${mpirun_here[@]}" taskset -c "$cpu" "${run[@]}" true
# shellcheck disable=SC2016
works 2 srun -N2 bash -c '((SLURM_PROCID)) || exec "$@"; exec taskset -c "$0" "$@"' "$cpu" "${run[@]}"
expect_stats "[node['threads'] for node in nodes] == [$(nproc), 1]"

echo '#include <mpi.h>
int main(void) { return MPI_Init(0, 0) || MPI_Finalize(); }' | mpicc.openmpi -x c - -o uses-mpi
expect_failure 125 "uses MPI itself" srun -N2 --mpi=pmix "${run[@]}" ./uses-mpi
"${mpirun_here[@]}" --mca pml ob1 "${run[@]}" -n 1 ./uses-mpi
expect_equal "$("${mpirun_here[@]}" -x LD_PRELOAD="$RUNTIME" "$PROGRAMS/support/which-runtime" | sort | uniq -c | xargs)" \
    "2 $(preloaded "$PROGRAMS/support/which-runtime" | xargs)" "the ranks' runtimes"

# shellcheck disable=SC2016
without=(bash -c '((SLURM_PROCID == $0)) || exec "$@"')
expect_failure 125 "node 1 (n2) did not reach node 0 (n1) within 1 s" srun -N2 "${without[@]}" 1 "${run[@]}" --join-timeout 1 true
expect_failure 125 "node 0 (n1) did not arrive" srun -N2 "${without[@]}" 0 "${run[@]}" --join-timeout 1 true

expect_failure 125 "node 1 (n2) did not reach node 0 (n1)" \
    srun -N2 --mpi=pmix "${without[@]}" 1 "${run[@]}" --join-timeout 1 true

# Launchers signal the program as well as its supervisor. A second copy of a real-time signal could not merge.
has_logged() { grep -qs "$1" out-0; }
srun -N2 --job-name signals --output out-%t "${run[@]}" "$PROGRAMS/tools/launch/log-signals" &
eventually has_logged ready
step=$(squeue -h -s -o '%i %j' | awk '$2 == "signals" { print $1 }')
scancel --signal "$(kill -l RTMIN)" "$step"
eventually has_logged RT
kill -TERM "$(processes_of "$PROGRAMS/tools/launch/log-signals" n1 | head -1)"
wait $! || true
expect_equal "$(<out-0)" "ready RT TERM" "the signals"
rm out-0
gcc -fopenmp -D_GNU_SOURCE -I"$TOP_SRCDIR/testsuite" -Wl,--no-as-needed "$TOP_SRCDIR/testsuite/tools/launch/log-signals.c" -o child
srun -N2 --job-name child "${run[@]}" bash -c "trap '' RTMIN TERM; ./child >out-0; true" &
eventually has_logged ready
step=$(squeue -h -s -o '%i %j' | awk '$2 == "child" { print $1 }')
scancel --signal "$(kill -l RTMIN)" "$step"
eventually has_logged RT
scancel --signal TERM "$step"
wait $! || true
expect_equal "$(<out-0)" "ready RT TERM" "the signals of a script's child"
rm out-0
"${mpirun_here[@]}" "${run[@]}" "$PROGRAMS/tools/launch/log-signals" >out-0 &
eventually has_logged ready
kill -USR1 $!
eventually has_logged USR1
kill -TERM "$(processes_of "$PROGRAMS/tools/launch/log-signals" | head -1)" $!
wait $! || true

# The job's network is not Slurm's, which goes on passing messages.
start_endless srun -N2 "${run[@]}" --interface eth1 --link-timeout 2
stop_for_a_while n2
ip link set n2-1 nomaster
expect_end 125 "node 1 (n2) has been silent for 2 s"

start_endless "${mpirun_here[@]}" "${run[@]}"
for supervisor in $(processes_of "$OPENPOP"); do
    if grep -qsz OMPI_COMM_WORLD_RANK=1 "/proc/$supervisor/environ"; then kill -KILL "$supervisor"; fi
done
expect_end '[1-9]*' "node 1 (head) has died"
start_endless srun -N2 "${run[@]}"
kill -KILL "$(processes_of "$SHARING" n2)"
expect_end 125 "node 1 (n2) died of signal 9"
# Once a task is killed, srun may drop what the others still write.
start_endless srun -N2 --error task-%t "${run[@]}"
kill -KILL "$(processes_of "$OPENPOP" n1)"
expect_end '[1-9]*'
expect_contains "$(<task-1)" "node 0 (n1) has died"
start_endless srun -N2 "${run[@]}"
kill -KILL $JOB
expect_end 137
start_endless "${mpirun_here[@]}" "${run[@]}"
kill -KILL $JOB
expect_end 137
start_endless srun -N2 "${run[@]}"
scancel "$SLURM_JOB_ID"
expect_end '[1-9]*'
unset SLURM_JOB_ID

# A batch script is one process, whatever its allocation.
cat >batch.sh <<END
#!/bin/bash -e
"$OPENPOP" run echo alone
srun "$OPENPOP" run --stats by-srun "$SHARING" atomics
mpirun.openmpi --bind-to none "$OPENPOP" run --stats by-mpirun "$SHARING" atomics
echo finished
END
sbatch -N2 -n2 -o batch.out batch.sh
is_over() { [[ -z $(squeue -h) ]]; }
eventually is_over
expect_contains "$(<batch.out)" alone
expect_contains "$(<batch.out)" finished
for STATS in by-srun by-mpirun; do expect_work 2; done
expect_equal "$(find . -name '.openpop-*')" "" "the files that held secrets"
