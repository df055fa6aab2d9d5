#!/bin/bash
# A job of one node: the command becomes the program, with the runtime preloaded.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/launch/launcher.sh
. "$TOP_SRCDIR/testsuite/tools/launch/launcher.sh"
folder=$(realpath "$LIBDIR")

expect_equal "$("$OPENPOP" run "$WHICH_RUNTIME" 2>&1)" "$(realpath "$RUNTIME")" "the loaded runtime"
expect_equal "$(echo in | "$OPENPOP" run -- cat 2>&1)" in "standard input"
expect_equal "$("$OPENPOP" run printf '[%s]' '' 'a b' '*')" '[][a b][*]' "the arguments"
expect_failure 7 "" "$OPENPOP" run sh -c 'exit 7'
expect_equal "$(LD_PRELOAD=libm.so.6 "$OPENPOP" run printenv LD_PRELOAD)" "$folder/libopenpop.so:$folder/libomp.so.5:libm.so.6" "preloads"
expect_failure 1 "" env OPENPOP_JOB=9 "$OPENPOP" run printenv OPENPOP_JOB
expect_equal "$(OMP_NUM_THREADS=x "$OPENPOP" run "$WHICH_RUNTIME" 2>&1 | grep -c OMP_NUM_THREADS)" 1 "warnings"

# With nothing to do elsewhere, the program gets the origin's share of the CPUs and no other node starts.
cpus=$(nproc)
expect_equal "$("$OPENPOP" run nproc)" "$cpus" "the CPUs of one node"
((cpus == 1 || $("$OPENPOP" run -n 2 --placement origin nproc) < cpus)) || fail "the origin has every CPU"
expect_equal "$("$OPENPOP" run -n 2 --placement origin printenv LD_PRELOAD)" "$folder/libopenpop.so:$folder/libomp.so.5" "preloads"

printf 'echo plain\n' >plain
printf '#!/no/such/shell\n' >orphan
chmod +x orphan
for nodes in 1 2; do
    expect_failure 127 "cannot find 'absent' in PATH" "$OPENPOP" run -n $nodes absent
    expect_failure 127 "cannot run './absent': No such file" "$OPENPOP" run -n $nodes ./absent
    expect_failure 127 "use './orphan'" env PATH=/no/such/folder "$OPENPOP" run -n $nodes orphan
    expect_failure 127 "its interpreter is missing" "$OPENPOP" run -n $nodes ./orphan
    expect_failure 126 "cannot run './plain': Permission denied" "$OPENPOP" run -n $nodes ./plain
    expect_failure 126 "cannot run 'plain': Permission denied" env PATH="$PWD" "$OPENPOP" run -n $nodes plain
    expect_failure 126 "Is a directory" "$OPENPOP" run -n $nodes "$PWD"
done
chmod +x plain
expect_equal "$("$OPENPOP" run ./plain)" plain "a script without #!"

# The libraries are found beside the command, wherever it is moved or linked from.
for home in moved 'with space' 'with:colon'; do
    mkdir -p "$home/bin" "$home/lib/openpop"
    cp "$OPENPOP" "$home/bin"
    cp -P "$LIBDIR"/lib{gomp*,omp.so.5,openpop.so,openpop-clang.so} "$home/lib/openpop"
    ln -sf "$home/bin/openpop" link
    if [[ $home == *:* ]]; then
        expect_failure 125 "cannot preload from" ./link run true
    else
        expect_equal "$(./link run "$WHICH_RUNTIME" 2>&1)" "$(realpath "$home/lib/openpop/libopenpop.so")" "$home"
    fi
done
