# shellcheck shell=bash
# With clang, in a parent whose own flags ask for link-time optimisation.
CC=clang CFLAGS=-flto configure_consumer out -G Ninja -DFROM_FOLDER="${source:?}"
build_and_run out shared compute_static plugin_host
expect_no_leaks out
