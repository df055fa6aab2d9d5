#!/bin/bash
# The runtime defines all that its map lists, and all that the system's libgomp offers, under the same versions.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"
export LC_ALL=C

# defined LIBRARY: NAME@@VERSION for a default version, NAME@VERSION for an older one
defined() {
    readelf --dyn-syms --wide "$1" | awk '$7 != "UND" && $7 != "ABS" && $8 ~ /@/ { print $8 }' | sort -u
}

# expect_defined LIST WHOSE
expect_defined() {
    [[ $(wc -l <"$1") -gt 300 ]] || fail "found only $(wc -l <"$1") symbols in $2"
    expect_equal "$(comm -23 "$1" "$SCRATCH/ours" | paste -sd' ')" "" "symbols of $2 that the runtime lacks"
}

defined "$RUNTIME" >"$SCRATCH/ours"

awk '/^[A-Z].* \{$/ { version = $1 } /^ +[A-Za-z0-9_]+;$/ { sub(/;/, ""); print $1 "@@" version }' \
    "$TOP_SRCDIR/libopenpop/runtime/abi/exports.map" | sort >"$SCRATCH/map"
expect_defined "$SCRATCH/map" exports.map

if is_emulated; then
    system=$QEMU_LD_PREFIX/lib/libgomp.so.1
else
    system=$(ldd "$PROGRAMS/runtime/abi/target" | awk '$1 == "libgomp.so.1" { print $3 }')
fi
[[ -f $system ]] || skip "the system's libgomp was not found"
defined "$system" >"$SCRATCH/system"
expect_defined "$SCRATCH/system" "$system"
