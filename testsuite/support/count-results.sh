#!/bin/bash
# count-results.sh LOG...: prints how many tests passed and how many failed, from the summaries of Automake's
# logs. A log that does not exist counts nothing.
for log; do
    [[ ! -f $log ]] || sed '/^# ERROR:/q' "$log"
done | awk '/^# PASS:/ { passed += $3 } /^# (FAIL|XPASS|ERROR):/ { failed += $3 } END { print passed + 0, failed + 0 }'
