#!/bin/bash
# Installing: DESTDIR, linking through pkg-config and CMake, no effect on other programs, and uninstalling.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
cd "$SCRATCH"
prefix=$(pwd -P)/prefix

# Not the flags and variables of the make that runs the tests.
build() { MAKEFLAGS='' make -s -C "$TOP_BUILDDIR" prefix="$prefix" exec_prefix="$prefix" "$@"; }
files_in() { find "$1" ! -type d | sort; }

build install DESTDIR="$SCRATCH/stage"
[[ ! -e $prefix ]] || fail "DESTDIR was ignored"
staged_runtime=$(find stage -name libopenpop.so)
expect_equal "$("$(find stage -name openpop -type f -executable)" run "$PROGRAMS/support/which-runtime")" \
    "$(realpath "$staged_runtime")" "the runtime of a staged installation"
if grep -rlI "$SCRATCH/stage" stage; then fail "DESTDIR is written into those files"; fi
outside=$(files_in stage | grep -v "^stage$prefix/" || true)
build uninstall DESTDIR="$SCRATCH/stage"
expect_equal "$(files_in stage)" "" "files after uninstalling"
[[ -z $outside ]] || skip "some folders were configured outside the prefix"

build install
runtime=$(realpath "${staged_runtime#stage}")
libdir=${runtime%/openpop/*}

# As root, ldconfig also writes a cache of its own under /var, unless it is given another root.
mkdir -p "root$libdir" root/etc
cp -a "$libdir/." "root$libdir"
echo "$libdir" >root/etc/ld.so.conf
cached() { PATH=$PATH:/sbin:/usr/sbin && ldconfig -r root && ldconfig -r root -p; }
expect_contains "$(cached)" "0 libs found"
cp "$runtime" "root$libdir"
expect_contains "$(cached)" libgomp.so.1
[[ $(LD_LIBRARY_PATH=$libdir "$PROGRAMS/support/which-runtime") != "$prefix"* ]] || fail "libdir offers our runtime"

mkdir project
cd project
cat >main.c <<'EOF'
#include <openpop.h>
#include <stdio.h>
int main(void)
{
    int threads = 0;
#pragma omp parallel num_threads(3) reduction(+ : threads)
    threads++;
    printf("%d\n", threads);
}
EOF
cp main.c main.cc
cat >main.f90 <<'EOF'
integer :: threads = 0
!$omp parallel num_threads(3) reduction(+ : threads)
threads = threads + 1
!$omp end parallel
print '(i0)', threads
end
EOF

expect_ours() {
    expect_equal "$("$1")" 3 "the threads of $1"
    expect_equal "$(realpath "$(ldd "$1" | awk '/libgomp/ { print $3 }')")" "$runtime" "the runtime of $1"
}

read -ra flags <<<"$(PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config --cflags --libs openpop)"
type gfortran cmake || skip "gfortran and cmake are needed"
for pair in gcc:c g++:cc gfortran:f90; do
    "${pair%:*}" -fopenmp "main.${pair#*:}" "${flags[@]}" -o after
    "${pair%:*}" -fopenmp "${flags[@]}" "main.${pair#*:}" -o before
    expect_ours ./after
    expect_ours ./before
done

version=$("$OPENPOP" --version)
cat >CMakeLists.txt <<EOF
cmake_minimum_required(VERSION 3.16)
project(user C CXX Fortran)
find_package(openpop 999 QUIET)
if(openpop_FOUND)
  message(FATAL_ERROR "an unsuitable version was accepted")
endif()
find_package(openpop ${version#* } REQUIRED PATHS "$libdir/cmake")
foreach(suffix c cc f90)
  add_executable(main-\${suffix} main.\${suffix})
  target_link_libraries(main-\${suffix} PRIVATE openpop::openpop)
  install(TARGETS main-\${suffix} DESTINATION .)
endforeach()
EOF
cmake -B build -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_INSTALL_PREFIX=installed
MAKEFLAGS='' cmake --build build --target install
for program in {build,installed}/main-{c,cc,f90}; do
    expect_ours "$program"
done

build uninstall
expect_equal "$(files_in "$prefix")" "" "files after uninstalling"
