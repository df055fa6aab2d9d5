#!/bin/bash
# Programs that clang 14 and 19 build against LLVM's runtime, as users do, and then run on ours.
# Then some of them as g++ builds them.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/teams.sh
source "$TOP_SRCDIR/testsuite/support/teams.sh"
# shellcheck source=testsuite/support/stats.sh
source "$TOP_SRCDIR/testsuite/support/stats.sh"
export LC_ALL=C OMP_MAX_TASK_PRIORITY=5
cd "$SCRATCH"

SOURCES=$TOP_SRCDIR/testsuite
LLVM=/usr/lib/llvm-19/lib
HEADER=$LLVM/clang/19/include/omp.h
[[ -f $HEADER ]] || fail "$HEADER is missing: install clang-14, clang-19, clang-tools-19 and libomp-19-dev"

# Debian installs one version of libomp at a time, so clang 14 borrows the newer.
mkdir include
ln -s "$HEADER" include
FLAGS=(-O2 -fopenmp -D_GNU_SOURCE -iquote "$SOURCES" -I"$TOP_SRCDIR/include")
CLANG_FLAGS=("${FLAGS[@]}" -w -fopenmp-version=51 -isystem include -L"$LLVM")

# symbols NM-OPTION FILE...: their names, without versions
symbols() {
    nm -D --format=just-symbols "$@" | sed 's/@.*//' | sort -u
}

# build COMPILER SOURCE [OPTION...]: makes ./program
build() {
    echo "+ $*" >&2
    "$1" "${CLANG_FLAGS[@]}" "$SOURCES/$2" "${@:3}" -latomic -o program
    symbols -u program >>used
}

# Every node must have run a thread, and fetched pages for it.
in_a_job() {
    echo "+ in a job: $*" >&2
    "$OPENPOP" run -n 2 --placement spread --stats "$STATS" "$@"
    expect_stats 'len(nodes) == 2 and all(n["threads"] and n["faults"] for n in nodes)'
}

conformance() {
    local source cpus threads
    for source in runtime/team/regions runtime/loop/{sweep,order,constructs} runtime/task/{detach,graphs,loops}; do
        build "$1" "$source.c"
        in_every_team ./program
    done
    build "$1" runtime/loop/order.c
    preloaded OMP_NUM_THREADS=5 HWLOC_SYNTHETIC='pack:2 core:2 pu:1' OPENPOP_DOMAINS=socket OPENPOP_SPEEDS=3,1 ./program
    for source in runtime/loop/cancel runtime/task/constructs; do
        build "$1" $source.c
        in_every_team OMP_CANCELLATION=true ./program
    done
    for source in runtime/{loop,task}; do
        build "$1" "$source/progress.c"
        for threads in 2 5; do preloaded OMP_NUM_THREADS=$threads OMP_SCHEDULE=dynamic ./program 1 3; done
    done
    build "$1" runtime/task/floods.c
    preloaded OMP_NUM_THREADS=3 ./program 300000
    build "$1" runtime/team/process.c
    preloaded ./program fork
    build "$1" runtime/abi/locks.c
    preloaded ./program 8
    build "$1" runtime/abi/allocators.c
    preloaded ./program
    build "$1" runtime/abi/report.c
    cpus=$(preloaded ./program cpus)
    expect_contains "$(preloaded OMP_AFFINITY_FORMAT='seat %n/%N' ./program display 2>&1)" "seat 0/1"
    # When it optimises, clang 14 takes omp_get_max_threads to return whatever was set.
    # The values that it expects are libgomp's, so that comes first.
    build "$1" runtime/abi/routines.c -O0 -Wl,--no-as-needed -l:libgomp.so.1
    preloaded OMP_PLACES="{${cpus##* }},{${cpus%% *}}" OMP_NUM_THREADS=3,2 OMP_PROC_BIND=spread,close ./program
}

clangs_own() {
    local tls
    for tls in -fopenmp-use-tls -fnoopenmp-use-tls; do
        build "clang++-$1" runtime/abi/kmp_objects.cc $tls
        in_every_team ./program
        preloaded OMP_CANCELLATION=true ./program
        build "clang-$1" runtime/abi/kmp_constructs.c $tls
        in_every_team ./program
        in_every_team OMP_CANCELLATION=true ./program
    done
}

for version in 14 19; do
    conformance clang-$version
    clangs_own $version
done

# The same programs as C++, where they are valid.
for source in runtime/team/regions runtime/loop/{order,cancel} runtime/task/loops; do
    echo "+ g++ $source.c" >&2
    g++ "${FLAGS[@]}" -std=gnu++23 -fpermissive -w -x c++ "$SOURCES/$source.c" -o program
    in_every_team OMP_CANCELLATION=true ./program
done

build clang-19 runtime/abi/kmp_constructs.c
expect_failure 1 ": 100%s" preloaded ./program error
expect_failure 1 "fatal error: error directive encountered" preloaded ./program error

# Each body is a region of its own in the statistics.
preloaded OPENPOP_STATS="$STATS" ./program
expect_stats 'len(regions) > 10'

build clang-19 runtime/abi/kmp_routines.c
said=$(preloaded OMP_NUM_THREADS=3 ./program 2>&1) || fail "$said"
expect_contains "$said" 'ignoring kmp_set_library(9)'
expect_contains "$said" "OMP_DYNAMIC='heard'"
[[ $said != *unheard* ]] || fail "kmp_set_warnings_off did not silence: $said"

# on_libomp [NAME=VALUE...] PROGRAM [ARGUMENT...]
on_libomp() {
    env LD_LIBRARY_PATH=$LLVM KMP_WARNINGS=false "$@"
}

# The tests that call entry points by hand have understood them.
for source in kmp_atomics kmp_others; do
    gcc "${FLAGS[@]}" -c "$SOURCES/runtime/abi/$source.c"
    gcc $source.o "$LLVM/libomp.so.5" -pthread -o program
    on_libomp ./program libomp
done

build clang-19 runtime/abi/kmp_defaults.c -O0 -lm
expect_equal "$(preloaded ./program all)" "$(on_libomp ./program all)" "the defaults"
for settings in OMP_SCHEDULE={static,monotonic:static,auto,static_steal} OMP_NUM_THREADS=3,2 OMP_TARGET_OFFLOAD=mandatory \
    OMP_WAIT_POLICY=active OMP_WAIT_POLICY=passive OMP_PROC_BIND=true OMP_PLACES=threads \
    KMP_LIBRARY={serial,turnaround,throughput} KMP_BLOCKTIME={0,5,infinite} KMP_STACKSIZE={3m,1000000} \
    'KMP_ALL_THREADS=3 OMP_NUM_THREADS=5' KMP_HW_SUBSET=1s,1c,1t KMP_INHERIT_FP_CONTROL=false \
    KMP_DETERMINISTIC_REDUCTION=true \
    KMP_AFFINITY={none,granularity=fine\,compact} 'KMP_AFFINITY=none OMP_PROC_BIND=close'; do
    read -ra settings <<<"$settings"
    diff <(on_libomp "${settings[@]}" ./program) <(preloaded "${settings[@]}" ./program) || fail "not as on libomp"
done

gcc "${FLAGS[@]}" -fPIC -shared "$SOURCES/runtime/abi/kmp_critical.c" -o critical.so
build clang-19 runtime/abi/kmp_critical.c "$PWD/critical.so"
strip program -o stripped
for first in gcc clang; do
    preloaded ./program $first
    preloaded ./stripped $first stripped
done
mv program critical

# GCC's half as a library of its own, and as an object, whose GOMP_* calls then ask for LLVM's version.
gcc "${FLAGS[@]}" -fPIC -c "$SOURCES/runtime/abi/kmp_mixed.c" -o half.o
gcc -fopenmp -shared half.o -o half.so
for half in "$PWD/half.so" half.o; do
    build clang-19 runtime/abi/kmp_mixed.c "$half"
    preloaded ./program
    LD_LIBRARY_PATH=$LIBDIR ./program
    "$OPENPOP" run ./program
done

# LLVM's runtime is loaded only under a plain preload, and then nothing binds to it.
# bindings COMMAND...: those of the program's own symbols
bindings() {
    LD_DEBUG=bindings LD_BIND_NOW=1 "$@" ./program 2>&1 | grep 'binding file ./program '
}
[[ $(bindings preloaded) == *libopenpop.so* && $(bindings preloaded) != *libomp.so* ]] || fail "a call reaches libomp"
[[ $(bindings env) == *libomp.so* ]] || fail "the program does not use libomp by itself"
for loaded in "$("$OPENPOP" run ldd ./program)" "$(LD_LIBRARY_PATH=$LIBDIR ldd ./program)"; do
    expect_equal "$(grep -o '/[^ ]*libomp[^ ]*' <<<"$loaded" | xargs realpath)" "$(realpath "$LIBDIR/libomp.so.5")" "libomp"
done

nm -D --format=just-symbols --defined-only "$RUNTIME" | sed -n 's/@@*VERSION$//p' | sort -u >offered
comm -12 <(symbols --defined-only "$LLVM/libomp.so.5") <(grep -oP '\b(ompc?|kmp)_\w+' "$HEADER" | sort -u) |
    grep -vE '_mem_(alloc|space)$|^omp_null_allocator$' >declared
expect_equal "$(comm -23 declared offered | paste -sd' ')" "" "routines of omp.h that the runtime lacks"

# All of libomp's functions, under each version. The rest are a tool's, or mark the library for Intel's linker.
functions() {
    nm -D --defined-only "$1" | awk '$2 ~ /[TW]/ { sub(/@@/, "@", $3); print $3 }' | sort -u
}
expect_equal "$(comm -23 <(functions "$LLVM/libomp.so.5") <(functions "$RUNTIME") | grep -vE '^(ompt_|_You_)' | paste -sd' ')" "" \
    "functions of libomp that the runtime lacks"
refused=$(sed -n 's/^REFUSED(\(.*\))$/\1/p' "$TOP_SRCDIR/libopenpop/runtime/abi/kmp/internals.c")
for name in $refused; do
    echo "void $name(void); int main(void) { $name(); }" | gcc -x c - -x none "$RUNTIME" -o refused
    expect_failure 1 "calls $name," preloaded ./refused
done
echo "$refused" >>used
symbols -u "$PROGRAMS"/runtime/abi/kmp_{atomics,calls,others} >>used
expect_equal "$(grep -E '^(__kmpc|kmp|ompc)_' offered | comm -23 - <(sort -u used) | paste -sd' ')" "" \
    "entry points that no test calls"

build clang-19 runtime/abi/kmp_offload.c -fopenmp-targets="$(uname -m)-pc-linux-gnu" -Wl,-rpath,$LLVM
devices=$(on_libomp ./program)
expect_equal "$(preloaded ./program)" "$devices" "the devices"
expect_equal "$("$OPENPOP" run ./program)" "$devices" "the devices under openpop run"

require_cluster
expect_equal "$(in_a_job ./program)" "$devices" "the devices in a job"
in_a_job ./critical clang
for source in runtime/abi/kmp_constructs runtime/loop/order runtime/task/loops; do
    build clang-19 $source.c
    in_a_job ./program
done
build clang++-19 runtime/abi/kmp_objects.cc -fnoopenmp-use-tls
in_a_job ./program
