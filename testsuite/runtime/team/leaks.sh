#!/bin/bash
# A program that is built with AddressSanitizer finds no leak in a runtime that is not.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

if grep -qa '__[at]san_init' "$RUNTIME"; then skip "the runtime has a sanitizer of its own"; fi
if is_emulated; then skip "the compiler builds for another architecture"; fi

build() {
    gcc -fsanitize=address -fopenmp -D_GNU_SOURCE -iquote "$TOP_SRCDIR/testsuite" -o "$SCRATCH/program" "$@"
}

{ build -xc - <<<'int main(void) { return 0; }' && "$SCRATCH/program"; } || skip "AddressSanitizer does not work here"

for program in runtime/team/regions runtime/task/graphs; do
    build "$TOP_SRCDIR/testsuite/$program.c"
    LD_LIBRARY_PATH=$LIBDIR OMP_NUM_THREADS=3 OMP_WAIT_POLICY=passive "$SCRATCH/program"
done
