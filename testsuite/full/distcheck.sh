#!/bin/bash
# The two ways to install, without root and with one build each. A `git clone` is built without the optional parts.
# Its release archive then goes through `make distcheck` with them. Both copies run a job once their source is gone.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"

# The make that runs this test passes on its own list of tests, and the log that it is writing.
unset MAKEFLAGS MAKEOVERRIDES MFLAGS TESTS TEST_LOGS TEST_SUITE_LOG TEST_TIMEOUT
[[ -e $TOP_SRCDIR/.git ]] || skip "this is no git checkout: run make distcheck"
cd "$SCRATCH"

# So that changes which are not yet committed count too.
mkdir origin
git -C "$TOP_SRCDIR" ls-files -z | tar -C "$TOP_SRCDIR" --null -T - --ignore-failed-read -c | tar -C origin -x
git -C origin init -q
git -C origin add --all --force
git -C origin -c user.name=test -c user.email=test@localhost -c commit.gpgSign=false commit -qm Snapshot

as_user=(env)
if ((EUID == 0)); then
    chown -R nobody: .
    as_user=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups --reset-env env HOME="$SCRATCH")
fi
build() { "${as_user[@]}" VERBOSE=1 make -s -j"$(nproc)" "$@"; }

"${as_user[@]}" git clone -q "file://$SCRATCH/origin" clone
cd clone
"${as_user[@]}" autoreconf -i
summary=$("${as_user[@]}" ./configure --prefix="$SCRATCH/from git" --enable-werror CFLAGS=-O0 \
    --without-rdma --without-papi --without-pmix --without-libdw | sed -n '/will be installed in/,$p' | tr -s ' ')
for part in RDMA PMIx 'Hardware counters' 'openpop report'; do expect_contains "$summary" " $part no"; done
expect_contains "$summary" "Manual pages yes"
build install
# The target that distcheck makes after its build is the one chance to keep an installation.
build distcheck AM_DISTCHECK_DVI_TARGET="install prefix=$SCRATCH/from-archive" ${VARIANT_TESTS:+TESTS="$VARIANT_TESTS"}
expect_contains "$(tar -tf libopenpop-*.tar.gz)" /tools/pages/openpop-run.1
gcc -fopenmp -Iinclude testsuite/tools/launch/bindings.c -D_GNU_SOURCE -o ../app
cd ..
rm -rf clone origin

for prefix in "$SCRATCH/from git" "$SCRATCH/from-archive"; do
    for file in man/man1/openpop-run.1 bash-completion/completions/openpop doc/libopenpop/getting-started.md; do
        [[ -s $prefix/share/$file ]] || fail "$file is not in $prefix"
    done
    "${as_user[@]}" "$prefix/bin/openpop" run ./app
done
bare=$SCRATCH/from\ git/bin/openpop
findings=$("$bare" doctor | tr -s ' \n' ' ') || true
for part in PAPI RDMA; do expect_contains "$findings" "openpop was built without $part"; done
expect_failure 125 "built without PMIx" env OMPI_COMM_WORLD_SIZE=2 PMIX_RANK=0 "$bare" run ./app

require_cluster
for prefix in "$SCRATCH/from git" "$SCRATCH/from-archive"; do
    bindings=$("${as_user[@]}" "$prefix/bin/openpop" run -n 2 --placement spread --stats "$STATS" ./app)
    expect_equal "$(cut -d' ' -f2 <<<"$bindings" | sort -u | paste -sd' ')" "0 1" "the nodes of $prefix"
    expect_stats 'nodes[1]["faults"] > 0'
done
