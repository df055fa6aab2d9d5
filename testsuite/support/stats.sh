# shellcheck shell=bash
# For tests that read the statistics. Source it after common.sh.
command -v python3 >/dev/null || skip "python3 is missing"

STATS=$SCRATCH/stats.json

# expect_stats CONDITION...: Python expressions on the fields of $STATS, and on `loops`, those of all regions.
expect_stats() {
    python3 - "$STATS" "$@" <<'PYTHON' || fail "in the statistics: $(cat "$STATS")"
import json
import sys

with open(sys.argv[1], encoding="utf-8") as file:
    stats = json.load(file)
stats["loops"] = [loop for region in stats["regions"] for loop in region["loops"]]
for condition in sys.argv[2:]:
    if not eval(condition, stats):
        sys.exit(f"not true: {condition}")
PYTHON
}
