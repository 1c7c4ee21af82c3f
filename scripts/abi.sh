# shellcheck shell=bash
# The libraries against the records in abi/.

# run_abi [--record]
run_abi() {
    local library name failed=0
    [[ $* == "" || $* == --record ]] || die "abi takes --record or nothing, not '$*'"
    need abigail-tools command -v abidw
    need python3 command -v python3
    install_build_tools
    configure -DGPURT_BUILD_COMPUTE=ON
    compile gpurt gpurt_compute
    python3 -B "${root:?}/tests/abi/test_checker.py"
    for library in "${build:?}"/src/{libgpurt,compute/libgpurt_compute}.so; do
        name=$(basename "$library" .so)
        python3 -B "$root/scripts/abi.py" "$@" "$library" "$root/include/${name#lib}.h" \
            "$root/abi/$name.txt" || failed=1
    done
    ((failed == 0)) || die "the ABI check failed: docs/install.md says what may change"
}
