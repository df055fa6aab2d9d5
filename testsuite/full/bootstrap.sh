#!/bin/bash
# ./bootstrap check finds a package that was installed by hand after the first configure. Nothing is compiled.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
unset MAKEFLAGS MAKEOVERRIDES MFLAGS
cd "$SCRATCH"

mkdir source stubs
tar -C "$TOP_SRCDIR" --exclude=./build --exclude=./.git -cf - . | tar -C source -xf -
printf '#!/bin/sh\nexit 1\n' >stubs/apt-get
cp stubs/apt-get stubs/sudo
cat >stubs/pkg-config <<END
#!/bin/bash
[[ -e "$SCRATCH/installed" || \$* != *cmocka* ]] && exec $(command -v pkg-config) "\$@"
END
cat >stubs/make <<END
#!/bin/bash
[[ \$* == "-s -C build "* ]] && set -- -s -C build Makefile
exec $(command -v make) "\$@"
END
chmod +x stubs/*
PATH=$SCRATCH/stubs:$PATH
cd source

# The tests that would be built, and that include cmocka's header.
unit_tests() {
    local program
    # shellcheck disable=SC2016
    for program in $(make -C build -s --eval 'list: ; @echo $(check_PROGRAMS)' list); do
        if grep -qs -- 'support/unit.h' "$program.c"; then echo "$program"; fi
    done
}

mkdir build
(cd build && ../configure --quiet)
expect_equal "$(unit_tests)" "" "the unit tests without cmocka"

touch ../installed
said=$(./bootstrap check 2>&1) || [[ $said != *Installing* && $said != *"install these"* ]] || skip "$said"
expect_contains "$(unit_tests)" testsuite/tools/trace/reader
expect_contains "$(grep '^CMOCKA_LIBS' build/Makefile)" -lcmocka
