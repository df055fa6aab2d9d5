#!/bin/bash
# The manual lists every setting of the table with its default, and no other.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

"$PROGRAMS/runtime/settings/list" | sort >"$SCRATCH/table"
# The first two cells of each row.
grep -E '^\| .[A-Z]+_' "$TOP_SRCDIR/docs/settings.md" | cut -d'|' -f1-3 | sed 's/$/|/' | sort >"$SCRATCH/manual"
diff "$SCRATCH/manual" "$SCRATCH/table" || fail "docs/settings.md differs from libopenpop/runtime/settings/table.c"
