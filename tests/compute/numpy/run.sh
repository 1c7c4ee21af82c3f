#!/usr/bin/env bash
# run.sh SCRIPT [ARGUMENT...] runs a script of this folder, with the packages that ./dev installs.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$here/../../../build
export PYTHONPATH=$build/python-packages
export GPURT_COMPUTE_LIBRARY=${GPURT_COMPUTE_LIBRARY:-$build/src/compute/libgpurt_compute.so}

if ! python3 -c 'import ml_dtypes, numpy, safetensors'; then
    echo "This needs Python 3 and the packages of tests/requirements.txt: ./dev test installs them."
    [[ -z ${GPURT_TEST_NEEDS_NUMPY:-} ]] || exit 1
    exit 77
fi
exec python3 -B "$here/$1" "${@:2}"
