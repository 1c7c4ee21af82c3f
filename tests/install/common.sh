# shellcheck shell=bash
# What the cases share. run.sh gives them:
#   $build       the build folder, with its packages/
#   $source      a snapshot of the working tree, not to be changed; $source_url is its git URL
#   $work        what they have in common, such as rivals.c

consumer=${source:?}/tests/install/consumer

fail() {
    echo "$*" >&2
    exit 1
}

# expect_failure TEXT COMMAND...
expect_failure() {
    local output
    if output=$("${@:2}" 2>&1); then fail "this did not fail: ${*:2}"; fi
    [[ $output == *"$1"* ]] || fail "no '$1' in: $output"
}

# expect_gpurt_from PROGRAM FOLDER: the loader finds libgpurt there. With no FOLDER, it needs none.
expect_gpurt_from() {
    local loaded
    loaded=$(ldd "$1" | awk '$1 == "libgpurt.so.1" { print $3 }')
    [[ ${loaded:+$(realpath "$(dirname "$loaded")")} == "${2:+$(realpath "$2")}" ]] ||
        fail "$1 loads libgpurt from '$loaded', not '${2:-}'"
}

# Installs into one folder and moves the result, so that nothing can rely on the prefix.
install_and_move_to() {
    cmake --install "${build:?}" --prefix "$PWD/first"
    mv first "$1"
}

# configure_consumer FOLDER [CMAKE OPTION...]
configure_consumer() {
    cmake -S "$consumer" -B "$1" -DRIVALS="${work:?}/rivals.c" "${@:2}"
}

# build_and_run FOLDER PROGRAM...: each program checks what its kernel computed.
build_and_run() {
    local program
    cmake --build "$1" --parallel 2 --target "${@:2}"
    for program in "${@:2}"; do "$1/$program"; done
}

# Runs a command as on a machine with no C++ compiler, where CMake's searches find only xxHash.
with_only_c() {
    local xxhash
    xxhash=$(sed -n 's/^GPURT_XXHASH_INCLUDE_DIR:PATH=//p' "$build/CMakeCache.txt")
    CXX=/no/such/compiler "$@" -DGPURT_XXHASH_INCLUDE_DIR="$xxhash" \
        -DCMAKE_FIND_ROOT_PATH=/no/such/root -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY}=ONLY
}

# expect_no_leaks FOLDER: beside what the consumer's own CMakeLists.txt checks.
expect_no_leaks() {
    [[ ! -e $1/compile_commands.json ]] || fail "gpurt turned on compile_commands.json"
    [[ $(ctest --test-dir "$1" --show-only) == *"Total Tests: 0"* ]] || fail "gpurt added tests"
    cmake --install "$1" --prefix "$PWD/unasked"
    [[ ! -e unasked ]] || fail "gpurt added install rules: $(find unasked)"
}
