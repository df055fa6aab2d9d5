#!/bin/bash
# Nodes killed at seeded random moments. KILLS and FIRST_SEED choose others.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
require_cluster
command -v python3 >/dev/null || skip "python3 is missing"
[[ -e /proc/$$/task/$$/children ]] || skip "this kernel does not list a process's children"
for name in "${!SLURM_@}" "${!PMIX_@}" "${!OMPI_@}"; do unset "$name"; done

python3 "$TOP_SRCDIR/testsuite/full/kills.py" --first "${FIRST_SEED:-1}" --kills "${KILLS:-24}" \
    "$OPENPOP" "$PROGRAMS/node/coherence/sharing" spinning
