# shellcheck shell=bash
# Sourced after common.sh, by tests of what must hold in a team of any shape.

# in_every_team [NAME=VALUE...] PROGRAM [ARGUMENT...]
in_every_team() {
    local machine='HWLOC_SYNTHETIC=pack:4 core:2 pu:1' uneven='OPENPOP_DOMAINS={0},{1:4},{5:3}'
    preloaded OMP_NUM_THREADS=1 "$@"
    preloaded OMP_NUM_THREADS=2 "$@"
    preloaded OMP_NUM_THREADS=5 OMP_WAIT_POLICY=passive "$@"
    preloaded OMP_NUM_THREADS=8 "$machine" "$uneven" "$@"
    preloaded OMP_NUM_THREADS=7 "$machine" OPENPOP_DOMAINS=socket OMP_PLACES=domains GOMP_SPINCOUNT=100 "$@"
    preloaded OMP_NUM_THREADS=6 "$machine" "$uneven" OPENPOP_HIERARCHY=false "$@"
}
