#!/bin/bash
# The manual lists the settings as the table has them. testsuite/runtime/settings/list prints the rows.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

"$PROGRAMS/runtime/settings/list" >"$SCRATCH/table"
sed -n '/^## Variables/,/^## [^V]/p' "$TOP_SRCDIR/docs/settings.md" | grep '^| `' >"$SCRATCH/manual"
diff "$SCRATCH/manual" "$SCRATCH/table" || fail "docs/settings.md differs from libopenpop/runtime/settings/table.c"
