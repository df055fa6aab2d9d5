#!/bin/bash
# Some test uses every function that the runtime exports, under each of its versions. What it exports for clang,
# under the version VERSION, is left to clang.sh.
#
# The loader's log shows that. It binds a function at its first call, but already at the start if the program takes
# its address; so a test that keeps functions in a table has to call them all.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/full/variant.sh
. "$TOP_SRCDIR/testsuite/full/variant.sh"
export LC_ALL=C

cd "$TOP_BUILDDIR"
for test in $(make -s list-tests | grep -E '^testsuite/(abi|heap|task|team|work)/.*\.sh$' | grep -v _job); do
    LD_DEBUG=bindings LD_DEBUG_OUTPUT=$SCRATCH/log bash "$TOP_SRCDIR/$test" &>"$SCRATCH/output" ||
        (($? == 77)) || fail "$test: $(<"$SCRATCH/output")"
done

# A line reads: binding file USER [0] to LIBRARY [0]: normal symbol `NAME' [VERSION]
find "$SCRATCH" -name 'log.*' -exec grep -hF " to $LIBDIR/" {} + | grep -vE "file $LIBDIR/lib(gomp|openpop\.so)" |
    sed -E "s/.*symbol \`(.*)'( \[(.*)\])?$/\1@\3/" | sort -u >"$SCRATCH/used"

# A reference without a version gets the default one, which has two @.
unused=$(readelf --dyn-syms --wide "$RUNTIME" | awk '
    NR == FNR { used[$0]; next }
    $4 == "FUNC" && $7 != "UND" && $8 !~ /@VERSION$/ {
        count++
        parts = split($8, part, "@")
        if (!((part[1] "@" part[parts]) in used) && !(parts == 3 && (part[1] "@") in used)) print $8
    }
    END { if (count < 300) print "only", count + 0, "functions were found" }' "$SCRATCH/used" - | sort)
[[ -z $unused ]] || fail "no test uses: $unused"
