# The conformance suite alone, compiled with an installed gpurt's headers and linked to its
# libraries. A later gpurt must pass an earlier suite, so any of this major version will do.
find_package(gpurt ${PROJECT_VERSION} CONFIG REQUIRED OPTIONAL_COMPONENTS compute)
message(STATUS "Testing gpurt ${gpurt_VERSION}, found by ${gpurt_CONFIG}")
set(GPURT_BUILD_COMPUTE ${gpurt_compute_FOUND})
set(GPURT_BUILD_TOOLS OFF)

# The driver double runs kernels with a private copy of the host device. No libgpurt is built.
add_subdirectory(src EXCLUDE_FROM_ALL)

enable_testing()
add_subdirectory(tests)
