#!/bin/bash
# Programs that were built with each of the sanitizers.
exec "$TOP_SRCDIR/testsuite/tools/launch/sanitized.sh" all
