#!/bin/bash
# Allocators, devices, teams and OpenACC: all on the host.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"
cd "$PROGRAMS/runtime/abi"

# output [NAME=VALUE...] PROGRAM [ARGUMENT...]: both streams
output() {
    env LD_PRELOAD="$RUNTIME" "$@" 2>&1
}

# refused PART [NAME=VALUE...] PROGRAM [ARGUMENT...]
refused() {
    expect_failure 1 "$1" env LD_PRELOAD="$RUNTIME" "${@:2}"
}

for program in allocators devices target openacc; do
    preloaded "./$program"
done
[[ ! -x offload_fortran ]] || preloaded ./offload_fortran

preloaded OMP_ALLOCATOR=omp_default_mem_space:alignment=1024,pool_size=6000,fallback=null_fb ./allocators described
expect_equal "$(output OMP_ALLOCATOR=omp_high_bw_mem_alloc ./allocators default)" 4 "the default allocator"
refused "cannot give 2000 bytes" ./allocators abort
refused "allocate clause cannot give 4 bytes" ./allocators clause
refused "77 is not an allocator" ./allocators handle
# The sanitizers make mlock do nothing.
if [[ $(objdump -p "$RUNTIME") != *lib[at]san* && ($(ulimit -l) == unlimited || $(ulimit -l) -ge 128) ]]; then
    preloaded ./allocators pinned
fi

mandatory=OMP_TARGET_OFFLOAD=mandatory
expect_equal "$(output ./target run 7 1)" "ran 1" "a device that does not exist"
refused "omp_invalid_device" ./target run -4 1
refused "mandatory" $mandatory ./target run default 1
refused "device 7 does not exist" $mandatory ./target run 7 1
refused "mandatory" $mandatory ./devices
expect_equal "$(output $mandatory ./target run 0 1)" "ran 1" "the host by its number"
expect_equal "$(output $mandatory ./target run default 0)" "ran 1" "a false if clause"
expect_equal "$(output $mandatory OMP_DEFAULT_DEVICE=0 ./target run default 1)" "ran 1" "the host as the default"
preloaded ./target indirect

expect_equal "$(output ./target images | cut -c1-29 | paste -sd,)" "ran 1,ran 1,openpop: this program carries,ran 1,ran 1" \
    "the one warning about offload code"
expect_equal "$(output OMP_TARGET_OFFLOAD=disabled ./target images | paste -sd,)" "ran 1,ran 1,ran 1,ran 1" "no warning"

refused $'encountered\n\nlibgomp: error directive encountered: 100%s\n' ./target error
refused "libgomp: fatal error: error directive encountered: the end" ./target error

refused "device type 5 is not available" ./openacc type
refused "device 3 does not exist" ./openacc number
refused "acc_map_data cannot map" ./openacc map
for entry in $(nm -D --defined-only "$RUNTIME" | grep -o ' T GOMP_PLUGIN_\w*' | cut -c4-); do
    refused "device plugins" ./openacc "$entry"
done
expect_equal "$(output ./openacc profile | grep -c 'no OpenACC profiling events')" 1 "warnings about profiling"
