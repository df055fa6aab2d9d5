#!/bin/bash
# The one-machine tests, built for aarch64 and run by qemu-user. That shows types, alignment and system calls, but
# nothing about memory ordering.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/debian.sh
. "$TOP_SRCDIR/testsuite/support/debian.sh"
# shellcheck source=testsuite/full/variant.sh
. "$TOP_SRCDIR/testsuite/full/variant.sh"

TARGET=aarch64-linux-gnu
SYSROOT=$CACHE/arm64
LIBRARIES=$SYSROOT/usr/lib/$TARGET
for tool in $TARGET-{gcc,g++,gfortran} qemu-aarch64-static; do
    command -v "$tool" >/dev/null || skip "$tool is missing: install Debian's {gcc,g++,gfortran}-$TARGET and qemu-user-static"
done

# emulated COMMAND...: there, aarch64 programs start like any other. From Linux 6.7 on, a user namespace has a table
# of binary formats to itself, so the system's stays as it is.
emulated() {
    # Any ELF file of 64 bits whose e_machine is 183.
    local rule
    rule=":aarch64:M:18:\xb7\x00::$(command -v qemu-aarch64-static):"
    # shellcheck disable=SC2016
    unshare --map-root-user --mount sh -c 'mount -t binfmt_misc none "$0" && printf %s "$1" >"$0/register" && shift &&
        exec "$@"' /proc/sys/fs/binfmt_misc "$rule" "$@"
}
emulated true || skip "this system has no binfmt_misc in user namespaces"

unpack_packages arm64 arm64 lib{hwloc15,hwloc-dev,udev1,sodium23,sodium-dev,cmocka0,cmocka-dev} ||
    skip "cannot download Debian's arm64 libraries"

# The emulated loader's own folders, in which qemu looks first.
export QEMU_LD_PREFIX=$SCRATCH/root
mkdir -p "$QEMU_LD_PREFIX/lib"
ln -s /usr/$TARGET/lib/*.so* "$LIBRARIES"/*.so.* "$QEMU_LD_PREFIX/lib"

# pkg-config must not offer this machine's own libraries.
build_variant aarch64 --host=$TARGET PKG_CONFIG_LIBDIR=/nonexistent \
    CFLAGS=-O2 CPPFLAGS="-isystem $SYSROOT/usr/include -isystem $SYSROOT/usr/include/$TARGET" \
    LDFLAGS="-L$LIBRARIES -Wl,-rpath-link,$LIBRARIES" {HWLOC,NUMA,SODIUM,CMOCKA}_CFLAGS=' ' \
    HWLOC_LIBS=-lhwloc SODIUM_LIBS=-lsodium CMOCKA_LIBS=-lcmocka

# On one CPU. On an x86 host, qemu 7.2 lets a load-acquire overtake an earlier store-release, which no Arm processor
# does: sequentially consistent atomics then are not, and the task deques and the sleepers rely on them.
cpus=$(awk '$1 == "Cpus_allowed_list:" { print $2 }' /proc/self/status)
check_variant emulated taskset -c "${cpus##*[,-]}"
