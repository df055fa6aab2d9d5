# shellcheck shell=bash
# Debian packages that a test needs but must not install: a kernel, another BLAS, another architecture's libraries.

CACHE=${TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/openpop}

# unpack_packages NAME ARCHITECTURE PACKAGE...: unpacks them, without what they depend on, in $CACHE/NAME, unless
# that exists. Needs no root, and leaves the system's package lists alone. Fails if they cannot be had.
unpack_packages() (
    [[ ! -d $CACHE/$1 ]] || exit 0
    command -v apt-get >/dev/null && mkdir -p "$CACHE" && work=$(mktemp -d "$CACHE/unpacking.XXXXXX") || exit
    trap 'rm -rf "$work"' EXIT
    cd "$work" || exit
    apt=(apt-get -qq -o APT::Sandbox::User="$(id -un)")
    if [[ $2 != "$(dpkg --print-architecture)" ]]; then
        mkdir -p lists/partial
        apt+=(-o APT::Architecture="$2" -o APT::Architectures="$2" -o Dir::State::Lists="$work/lists"
            -o Dir::State::status=/dev/null -o Dir::Cache="$work")
        "${apt[@]}" update || exit
    fi
    "${apt[@]}" download "${@:3}" || exit
    for package in *.deb; do
        dpkg-deb --extract "$package" tree || exit
    done
    mv -T tree "$CACHE/$1" || [[ -d $CACHE/$1 ]]
)
