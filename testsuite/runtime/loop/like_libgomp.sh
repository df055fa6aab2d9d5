#!/bin/bash
# Our chunks are libgomp's.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

on_libgomp "$PROGRAMS/runtime/loop/like_libgomp"
