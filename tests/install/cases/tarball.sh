# shellcheck shell=bash
tar -xf "${build:?}"/packages/gpurt-*.tar.gz
prefix=$(echo "$PWD"/gpurt-*)
configure_consumer out -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
build_and_run out shared compute compute_static
expect_gpurt_from out/compute "$prefix"/lib*
"$prefix/bin/gpurt" info
grep "Yann Collet" "$prefix/share/doc/gpurt/copyright"
# The checkout's own path will not do: in a container it may be as short as /gpurt.
checkout=$(realpath "${here:?}/../..")
if grep -rlF -e "$build" -e "$checkout/src" -e "$checkout/include" -e "$checkout/tools" "$prefix"; then
    fail "those name the folders that they were built in"
fi
