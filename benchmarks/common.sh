# shellcheck shell=bash disable=SC2034
# Sourced by the scripts that run the pricing program. Their first argument is the build folder.
set -euo pipefail

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

[[ $# -ge 1 ]] || die "usage: ${0##*/} BUILD_DIR"
OPENPOP=$1/bin/openpop
PRICING=$1/benchmarks/pricing
[[ -x $OPENPOP && -x $PRICING ]] || die "'$1' holds no bin/openpop or benchmarks/pricing: run make there first"

# The caller's settings must not change what is compared.
for name in "${!OMP_@}" "${!GOMP_@}" "${!OPENPOP_@}"; do unset "$name"; done

# The numbers of the CPUs that this process may use.
read -ra CPUS < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0)))') || die "needs python3"
