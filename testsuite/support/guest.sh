# shellcheck shell=bash
# An emulated machine with Debian's kernel, for what the real one may lack. Source it after common.sh.
#
#   CPUs          0-3 in socket and NUMA node 0, 4-7 in socket and NUMA node 1; two threads a core
#   RDMA          the soft-RoCE device rxe0, at 10.77.0.1; there is no network card
#   Files         this machine's, read-only; /run and /dev/shm are writable; cgroup v2 is mounted
#
# It shows what is correct, never what is fast.
# shellcheck source=testsuite/support/debian.sh
. "$TOP_SRCDIR/testsuite/support/debian.sh"

# rdma_rxe asks for crc32 at run time, which modules.dep does not record.
GUEST_MODULES=(virtio_pci 9pnet_virtio 9p crc32_generic rdma_rxe rdma_ucm dummy veth)
GUEST_KERNEL=$CACHE/guest-kernel

require_guest() {
    local tool package
    PATH=$PATH:/usr/sbin:/sbin
    [[ $(uname -m) == x86_64 ]] || skip "the guest runs this machine's programs, which are not for x86-64"
    for tool in qemu-system-x86_64 busybox cpio modprobe ip rdma apt-cache; do
        command -v "$tool" >/dev/null ||
            skip "$tool is missing: the guest needs Debian's qemu-system-x86, busybox-static, cpio, kmod and iproute2"
    done
    if ldd "$(command -v busybox)" &>/dev/null; then skip "busybox is not the one from busybox-static"; fi
    package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }') || true
    unpack_packages guest-kernel amd64 "$package" || skip "cannot download Debian's kernel"
}

# guest_initrd FOLDER: prints an archive whose init mounts this machine's files and runs /run/io/boot.
guest_initrd() {
    local version module
    version=$(ls "$GUEST_KERNEL/lib/modules")
    [[ -f $GUEST_KERNEL/lib/modules/$version/modules.dep ]] || depmod -b "$GUEST_KERNEL" "$version"
    mkdir -p "$1"/{bin,modules,host}
    cp "$(command -v busybox)" "$1/bin"
    modprobe -d "$GUEST_KERNEL" -S "$version" --show-depends -a "${GUEST_MODULES[@]}" |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
        while read -r module; do
            cp "$module" "$1/modules"
            basename "$module"
        done >"$1/order"
    cat >"$1/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in $(cat /order); do insmod "/modules/$module"; done
options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o $options,ro,cache=loose host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t cgroup2 cgroup2 /host/sys/fs/cgroup
mount -t devtmpfs devtmpfs /host/dev
mkdir /host/dev/shm
mount -t tmpfs tmpfs /host/dev/shm
mount -t tmpfs tmpfs /host/run
ln -s /proc/self/fd /host/dev/fd
mkdir /host/run/io
mount -t 9p -o $options io /host/run/io
exec switch_root /host /bin/bash /run/io/boot
INIT
    chmod +x "$1/init"
    (cd "$1" && find . | cpio --create --format newc --quiet)
}

# guest_boot_script COMMAND...
guest_boot_script() {
    printf 'export TOP_SRCDIR=%q TOP_BUILDDIR=%q\n' "$TOP_SRCDIR" "$TOP_BUILDDIR"
    cat <<BOOT
export PATH=/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/run
ulimit -l unlimited
echo guest >/proc/sys/kernel/hostname
mkdir /dev/pts && mount -t devpts devpts /dev/pts
ip link set lo up
ip link add d0 type dummy
ip address add 10.77.0.1/24 dev d0
ip link set d0 up
rdma link add rxe0 type rxe netdev d0
${*@Q} </dev/null
echo \$? >/run/io/status
sync
busybox poweroff -f
BOOT
}

# in_guest COMMAND...: boots, runs it as root, and returns its status. Takes at most $GUEST_TIMEOUT seconds.
in_guest() {
    local work
    work=$(mktemp -d "$SCRATCH/guest.XXXXXX")
    mkdir "$work/io"
    guest_initrd "$work/root" >"$work/initrd"
    guest_boot_script "$@" >"$work/io/boot"
    # With a thread for each CPU, QEMU 7.2 now and then hangs as the kernel patches code that another CPU is running.
    timeout --foreground "${GUEST_TIMEOUT:-600}" qemu-system-x86_64 -accel tcg,thread=single -cpu max,vendor=GenuineIntel \
        -nodefaults -nic none -display none -serial stdio -no-reboot -m 2G -smp 8,sockets=2,cores=2,threads=2 \
        -object memory-backend-ram,id=m0,size=1G -numa node,nodeid=0,cpus=0-3,memdev=m0 \
        -object memory-backend-ram,id=m1,size=1G -numa node,nodeid=1,cpus=4-7,memdev=m1 \
        -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
        -virtfs "local,path=${work//,/,,}/io,mount_tag=io,security_model=none" \
        -kernel "$GUEST_KERNEL"/boot/vmlinuz-* -initrd "$work/initrd" \
        -append 'console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests numa_balancing=disable' </dev/null || true
    [[ -s $work/io/status ]] || fail "the guest crashed or ran out of time"
    return "$(<"$work/io/status")"
}
