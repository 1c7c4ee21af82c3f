# shellcheck shell=bash
# One report from a machine that has a GPU and perhaps no network. Nothing is installed there.

dependencies=${GPURT_DEPS_DIR:-${root:?}/build-deps}

# What gpurt_timing exits with when the device it was asked for does not exist.
no_device=77

header_path() {
    has_header "$1" | sed -n "s|^# 1 \"\(.*/$1\)\".*|\1|p" | sed -n 1p
}

pack_dependencies() {
    local name file soname
    install_build_tools
    mkdir -p "$dependencies"/{include,lib}
    for name in xxhash cmocka jansson jansson_config; do
        cp "$(header_path $name.h)" "$dependencies/include"
    done
    # The linker and the loader know each by different names, and not every copy keeps links.
    for name in libcmocka.so libjansson.so; do
        file=$("${CC:-cc}" -print-file-name=$name)
        soname=$(objdump -p "$file" | awk '$1 == "SONAME" { print $2 }')
        cp -L "$file" "$dependencies/lib/$name"
        cp -L "$file" "$dependencies/lib/$soname"
    done
    say "Packed cmocka, Jansson and xxHash for $(uname -m): take $dependencies along with the source"
}

describe_machine() {
    date -u
    git -C "$root" log -1 --format='commit %H' 2>/dev/null || true
    uname -srm
    "${CC:-cc}" --version | sed -n 1p
    nvidia-smi --query-gpu=name,driver_version,compute_cap,memory.total --format=csv 2>/dev/null ||
        echo "nvidia-smi lists no GPU"
}

build_offline() {
    command -v cmake >/dev/null || die "cmake is missing, and gpu-report installs nothing"
    find_toolkit ||
        die "no NVRTC and CUDA headers that suit this machine: set CUDA_HOME to a toolkit," \
            "or run ./dev test once with a network"
    echo "CUDA toolkit: $CUDA_HOME"
    configure -DGPURT_TEST_GPU=ON -DGPURT_BUILD_COMPUTE=ON -DCMAKE_PREFIX_PATH="$dependencies" ||
        die "if cmocka, Jansson or xxHash is missing, run ./dev pack on a machine with a network," \
            "and bring $dependencies"
    compile all benchmarks gpurt_overhead >"$build/build.log" 2>&1 || die "the build failed: $(tail -n 40 "$build/build.log")"
}

heading() { printf '\n## %s\n\n' "$1"; }

write_report() {
    local timing=0 failed=()
    echo "# gpurt GPU report"
    heading Machine
    describe_machine
    build_offline

    heading "Times on the GPU"
    GPURT_DEVICES=cuda "$build/bench/gpurt_timing" || timing=$?
    if ((timing == no_device)); then
        heading Verdict
        echo "NO GPU: gpurt was built, but no test or benchmark ran on a GPU."
        return 1
    fi
    ((timing == 0)) || failed+=(times)

    heading "Beside the bare driver"
    "$build/bench/gpu/gpurt_overhead" || failed+=(overhead)

    heading "Tests on the GPU"
    run_ctest --tests-regex '^gpu\.' || failed+=(tests)

    heading "Costs, against a driver that does nothing"
    "$build/bench/gpurt_costs" || failed+=(costs)

    heading Verdict
    if ((${#failed[@]} > 0)); then
        echo "FAILED on a GPU: ${failed[*]}."
        return 1
    fi
    echo "PASSED on a GPU."
}

run_gpu_report() {
    local report status=0
    build=${GPURT_BUILD_DIR:-$root/build-gpu}
    report=${OUT:-$build}/gpu-report.txt
    mkdir -p "$build" "${report%/*}"
    export GPURT_CACHE_DIR=$build/kernel-cache
    write_report 2>&1 | tee "$report" || status=$?
    say "The report is $report"
    return "$status"
}
