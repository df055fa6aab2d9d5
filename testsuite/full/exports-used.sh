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
for test in $(make -s list-tests | grep -E '^testsuite/runtime/(abi|heap|task|team|loop)/.*\.sh$' | grep -v _job); do
    LD_DEBUG=bindings LD_DEBUG_OUTPUT=$SCRATCH/log bash "$TOP_SRCDIR/$test" &>"$SCRATCH/output" ||
        (($? == 77)) || fail "$test: $(<"$SCRATCH/output")"
done

# A line reads: binding file USER [0] to LIBRARY [0]: normal symbol `NAME' [VERSION]
# The version and the newline are written apart, so two threads' lines can run together and swap versions.
find "$SCRATCH" -name 'log.*' -exec grep -hoE "binding file [^\`]*\`[^']*'( \[[^]]*\])?" {} + | grep -F " to $LIBDIR/" |
    grep -vE "file $LIBDIR/lib(gomp|openpop\.so)" |
    sed -E "s/.*symbol \`(.*)'( \[(.*)\])?$/\1@\3/" | sort -u >"$SCRATCH/used"

# So a version counts only for a name that has several. A reference without one gets the default, which has two @.
unused=$(readelf --dyn-syms --wide "$RUNTIME" | awk '
    NR == FNR { used[$0]; split($0, part, "@"); named[part[1]]; next }
    $4 == "FUNC" && $7 != "UND" && $8 !~ /@VERSION$|^__asan_/ { exported[$8]; split($8, part, "@"); versions[part[1]]++ }
    END {
        for (symbol in exported) {
            count++
            parts = split(symbol, part, "@")
            if (versions[part[1]] == 1) is_used = part[1] in named
            else is_used = (part[1] "@" part[parts]) in used || (parts == 3 && (part[1] "@") in used)
            if (!is_used) print symbol
        }
        if (count < 300) print "only", count + 0, "functions were found"
    }' "$SCRATCH/used" - | sort)
[[ -z $unused ]] || fail "no test uses: $unused"
