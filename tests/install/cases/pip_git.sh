# shellcheck shell=bash
# With no optimisation, which is quicker to build: pip_wheel tests the code as it is shipped.
CXX=/no/such/compiler SKBUILD_CMAKE_BUILD_TYPE=None \
    pip_into venv install --no-compile "git+${source_url:?}"
expect_python_package venv
