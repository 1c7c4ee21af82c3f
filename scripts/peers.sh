# shellcheck shell=bash
# Installing the runtimes that gpurt is compared with, and running the comparison.

# Each install_* function readies one peer of compare.py, and names the targets that it needs.
peer_targets=()

install_opencl() {
    need ocl-icd-opencl-dev test -e "$("${CC:-cc}" -print-file-name=libOpenCL.so)"
    need opencl-c-headers has_header CL/cl.h
    peer_targets+=(peer_opencl)
}

install_pocl() {
    install_opencl
    need pocl-opencl-icd test -e /etc/OpenCL/vendors/pocl.icd
}

# Without it, compare.py says that it was left out.
install_conda_pocl() {
    local prefix=${build:?}/peers/conda
    install_opencl
    [[ ! -e $prefix/etc/OpenCL/vendors/pocl.icd ]] || return 0
    if ! command -v micromamba >/dev/null; then
        say "conda-forge's PoCL needs micromamba, which is not on the PATH"
        return 0
    fi
    say "Installing conda-forge's PoCL into $prefix"
    micromamba create --yes --quiet --prefix "$(realpath -m "$prefix")" \
        --override-channels --channel conda-forge pocl-cpu >/dev/null ||
        say "micromamba could not install pocl-cpu"
}

install_starpu() {
    need libstarpu-dev compgen -G '/usr/include/starpu/*/starpu.h'
    peer_targets+=(peer_starpu)
}

install_warp() {
    local venv=$build/peers/venv
    ! compgen -G "$venv/lib/*/site-packages/warp" >/dev/null || return 0
    need python3-venv python3 -c 'import ensurepip'
    install_missing
    say "Installing NVIDIA Warp into $venv"
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: \
        warp-lang==1.20.1 || {
        say "pip could not install warp-lang"
        rm -r "$venv"
    }
}

compare() {
    python3 -B "${root:?}/bench/peers/compare.py" --build "$build" "$@"
}

# compare_with_peers [OPTION OF compare.py...]
compare_with_peers() {
    local peers peer
    need python3 command -v python3
    install_missing
    if [[ " $* " == *" --help "* || " $* " == *" -h "* ]]; then
        compare --help
        return
    fi
    peers=$(compare --list-peers "$@")
    for peer in $peers; do
        case $peer in
        pocl) install_pocl ;;
        pocl-conda) install_conda_pocl ;;
        starpu) install_starpu ;;
        warp) install_warp ;;
        numpy) install_python_packages ;;
        *) peer_targets+=("peer_$peer") ;;
        esac
    done
    set_up
    compile "${peer_targets[@]}"
    compare "$@"
}
