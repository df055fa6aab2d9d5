#!/bin/bash
# The manual lists the settings as the table has them. testsuite/settings/list prints the rows.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

"$PROGRAMS/settings/list" >"$SCRATCH/table"
sed -n '/^## Variables/,/^## [^V]/p' "$TOP_SRCDIR/docs/settings.md" | grep '^| `' >"$SCRATCH/manual"
diff "$SCRATCH/manual" "$SCRATCH/table" || fail "docs/settings.md differs from libopenpop/settings/table.c"
