# shellcheck shell=bash
# A few of the suite's cases, on the tarball's library. The double would take longer to build.
tar -xf "${build:?}"/packages/gpurt-*.tar.gz
prefix=$(echo "$PWD"/gpurt-*)
export GPURT_BUILD_DIR=$PWD/out GPURT_TEST_TARGET=conformance
export GPURT_CMAKE_OPTIONS="-DCMAKE_BUILD_TYPE=None -DGPURT_CUDA_INCLUDE_DIR=OFF"
expect_failure "has no lib/cmake/gpurt" "${source:?}/dev" conformance "$prefix/bin"
"$source/dev" conformance "$prefix" -R '^host\.t0[1-4]'
expect_gpurt_from out/tests/conformance/conformance "$prefix"/lib*
[[ -z $(find out -name 'libgpurt*') ]] || fail "the suite built a library of its own"
