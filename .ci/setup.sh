# shellcheck shell=bash disable=SC2034
# Functions that ./quickstart and .ci/run share. Both source this file from the project's root.

MIN_GCC_VERSION=16 MIN_CMAKE_VERSION=4.4 MIN_PYTHON_VERSION=3.11

# Each entry is a Debian package, a kind of probe (see is_present) and the name that it looks for, so software from
# environment modules or conda counts too. GCC and CMake are not listed, because apt's versions may be too old.
BUILD_PACKAGES=(
    "libc6-dev header stdio.h" "ninja-build command ninja"
    "pkg-config command pkg-config" "openmpi-bin command mpirun" "libopenmpi-dev mpi mpi.h"
    "libhdf5-dev hdf5 any" "libopenblas-dev library openblas" "liblapacke-dev library lapacke"
    "libyaml-dev library yaml-0.1" "libxxhash-dev library libxxhash" "libpopt-dev library popt"
    "librandom123-dev header Random123/philox.h" "libcsv-dev header csv.h" "libzip-dev library libzip"
)
TEST_PACKAGES=("libcmocka-dev library cmocka" "python3-venv module ensurepip" "git command git")
BROWSER_PACKAGE="chromium command chromium"
VENV=build/venv

run_logged() {
    printf '\n$ %s\n' "$*"
    "$@"
}

# As in CMake, $CC may contain options after the program.
run_compiler() {
    local compiler
    read -ra compiler <<<"${CC:-cc}"
    "${compiler[@]}" "$@"
}

is_present() {
    case $1 in
    command) command -v "$2" ;;
    file) test -f "$2" ;;
    library) pkg-config --exists "$2" ;;
    header) run_compiler -E -include "$2" -x c /dev/null ;;
    module) python3 -c "import $2" ;;
    hdf5) pkg-config --exists hdf5-serial || command -v h5cc || command -v h5pcc ;;
    mpi) mpicc -E -include "$2" -x c /dev/null ;;
    esac >/dev/null 2>&1
}

# check_version TOOL MINIMUM ACTUAL ADVICE. ACTUAL is empty if the tool is missing.
check_version() {
    [[ $3 ]] && printf '%s\n' "$2" "$3" | sort --check=quiet --version-sort && return 0
    echo "symsweep needs $1 $2 or later; found ${3:-none}. $4" >&2
    return 1
}

require_toolchain() {
    local gcc_version cmake_version ok=true
    # Other compilers define __GNUC__ too: Clang as 4.
    gcc_version=$(run_compiler -E -dM -x c /dev/null 2>/dev/null | awk '$2 == "__GNUC__" { print $3 }') || true
    cmake_version=$(cmake --version 2>/dev/null | awk 'NR == 1 { print $3 }') || true
    check_version GCC $MIN_GCC_VERSION "$gcc_version" \
        "Set CC (now '${CC:-cc}') to a newer GCC, such as conda-forge's gcc=$MIN_GCC_VERSION." || ok=false
    check_version CMake $MIN_CMAKE_VERSION "$cmake_version" \
        "Put a newer one on the PATH: conda-forge and PyPI both have it as 'cmake'." || ok=false
    $ok && return 0
    echo "Nothing was installed. docs/install.md has the commands, under 'Getting GCC and CMake'." >&2
    exit 1
}

require_python() {
    check_version Python $MIN_PYTHON_VERSION "$(python3 --version 2>/dev/null | awk '{ print $2 }')" \
        "Put a newer python3 on the PATH, such as conda-forge's 'python'." || exit 1
}

# Checks the toolchain, then installs those of the given entries that are missing.
install_packages() {
    local entry package kind name missing=() as_root=()
    require_toolchain
    for entry in "$@"; do
        read -r package kind name <<<"$entry"
        is_present "$kind" "$name" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    [[ $EUID == 0 ]] || as_root=(sudo)
    if is_present command apt-get && is_present command "${as_root[0]:-env}" &&
        run_logged "${as_root[@]}" apt-get update -qq &&
        run_logged "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "${missing[@]}"; then
        return 0
    fi
    echo "Missing packages, by their Debian names: ${missing[*]}" >&2
    echo "Install them or load their modules, and try again. docs/install.md shows how to do so without root." >&2
    exit 1
}

install_python_packages() {
    cmp -s tests/requirements.txt $VENV/requirements.txt && return 0
    require_python
    python3 -m venv $VENV
    run_logged $VENV/bin/pip install --quiet --no-compile --disable-pip-version-check -r tests/requirements.txt
    cp tests/requirements.txt $VENV/
}

# configure_build DIRECTORY [CMAKE OPTION...]. An existing build directory keeps its generator and its options.
configure_build() {
    local initial_options=()
    [[ -f $1/CMakeCache.txt ]] || initial_options=(-G Ninja -DSYMSWEEP_TESTS=OFF)
    cmake -S . -B "$1" --log-level=WARNING "${initial_options[@]}" "${@:2}"
}

# run_pytest [OPTION...]. There is one more worker than cores, since many tests wait for other processes.
run_pytest() {
    run_logged $VENV/bin/pytest --quiet --numprocesses $(($(nproc) + 1)) --dist loadfile "$@"
}

run_tests() {
    run_logged ctest --test-dir build --output-on-failure --no-tests=error --parallel "$(nproc)"
    run_pytest --durations 5
}
