# shellcheck shell=bash
# Real OpenMP programs, with seeded inputs. Source it after common.sh.
#
# Each workload_NAME takes the words of a launcher, runs its program through them and prints the result. It skips
# the test if the program is missing.
# shellcheck source=testsuite/support/debian.sh
. "$TOP_SRCDIR/testsuite/support/debian.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"

FULL=$TOP_SRCDIR/testsuite/full
WHEELS=(numpy==2.4.6 scikit-learn==1.9.1 scipy==1.17.1 threadpoolctl==3.8.0)
PYTHON=$CACHE/wheels/bin/python
cd "$SCRATCH" || exit

# need COMMAND PACKAGE
need() {
    command -v "$1" >/dev/null || skip "$1 is missing: install Debian's $2"
}

need_wheels() {
    # Only what is imported gets compiled, and once.
    unset PYTHONDONTWRITEBYTECODE
    local stamp=$CACHE/wheels/installed
    [[ ! -f $stamp || $(<"$stamp") != "${WHEELS[*]}" ]] || return 0
    python3 -m venv "$CACHE/wheels" >&2 || skip "python3-venv is missing"
    "$PYTHON" -m pip install --quiet --no-compile "${WHEELS[@]}" >&2 || skip "cannot install ${WHEELS[*]}"
    echo "${WHEELS[*]}" >"$stamp"
}

workload_primecount() {
    need primecount primecount-bin
    "$@" primecount 1e13
}

workload_clustalo() {
    need clustalo clustalo
    [[ -f family.fasta ]] || python3 "$FULL/inputs.py" proteins >family.fasta
    "$@" clustalo --infile family.fasta --full --threads "$OMP_NUM_THREADS"
}

workload_graphicsmagick() {
    need gm graphicsmagick
    [[ -f picture.ppm ]] || python3 "$FULL/inputs.py" picture >picture.ppm
    "$@" gm convert picture.ppm -blur 0x2 -resize 150% -rotate 17 -median 1 -sharpen 0x1 ppm:-
}

# Unpacked, because installing it would make it the whole system's BLAS.
workload_openblas() {
    unpack_packages openblas "$(dpkg --print-architecture)" libopenblas0-openmp >&2 || skip "cannot download OpenBLAS"
    local library=("$CACHE"/openblas/usr/lib/*/openblas-openmp/libopenblas.so.0)
    [[ -x openblas ]] || gcc -O2 "$FULL/openblas.c" "${library[0]}" -Wl,-rpath,"${library[0]%/*}" -o openblas
    "$@" ./openblas
}

workload_fftw() {
    pkg-config --exists fftw3 || skip "FFTW is missing: install Debian's libfftw3-dev"
    [[ -x fftw ]] || gcc -O2 -fopenmp "$FULL/fftw.c" -lfftw3_omp -lfftw3 -o fftw
    "$@" ./fftw
}

workload_sklearn() {
    need_wheels
    "$@" "$PYTHON" "$FULL/learn.py"
}

# expect_as_on_libgomp NAME LAUNCHER...: the launcher must write $STATS.
expect_as_on_libgomp() {
    local theirs=$1.$OMP_NUM_THREADS.libgomp
    echo "+ $1 with $OMP_NUM_THREADS threads (at $SECONDS s): ${*:2}" >&2
    [[ -f $theirs ]] || "workload_$1" env OMP_WAIT_POLICY=passive >"$theirs"
    [[ -s $theirs ]] || fail "$1 printed nothing"
    rm -f "$STATS"
    "workload_$1" "${@:2}" >ours
    cmp "$theirs" ours || fail "$1 gives another output than on libgomp"
    expect_stats "max(region['team_size'] for region in regions) == $OMP_NUM_THREADS"
}
