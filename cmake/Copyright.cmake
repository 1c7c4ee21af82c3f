# Writes the file ${copyright}, for whatever ships gpurt's binaries.
set(copyright "${PROJECT_BINARY_DIR}/to-install/copyright")

# xxHash is compiled in, and its licence, which opens its header, must go with the binaries.
file(READ "${GPURT_XXHASH_INCLUDE_DIR}/xxhash.h" xxhash_notice LIMIT 4096)
string(FIND "${xxhash_notice}" "*/" end)
string(SUBSTRING "${xxhash_notice}" 0 ${end} xxhash_notice)
string(REGEX REPLACE "(^/|\n )\\* ?" "\n" xxhash_notice "${xxhash_notice}")
string(STRIP "${xxhash_notice}" xxhash_notice)
configure_file("${CMAKE_CURRENT_LIST_DIR}/templates/copyright.in" "${copyright}" @ONLY)
