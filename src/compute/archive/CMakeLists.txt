add_library(gpurt_archive OBJECT archive.c encode.c file.c header_parse.c header_print.c)
target_include_directories(gpurt_archive PRIVATE "${PROJECT_SOURCE_DIR}/include"
                                                 "${PROJECT_SOURCE_DIR}/src")
target_include_directories(gpurt_archive SYSTEM PRIVATE "${GPURT_JANSSON_INCLUDE_DIR}")
target_sources(gpurt_compute PRIVATE $<TARGET_OBJECTS:gpurt_archive>)

# Linked into the fuzzer, and into the tests, which make its allocations fail.
add_library(gpurt_archive_internals STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:gpurt_archive>
            ../graph/type.c)
target_link_libraries(gpurt_archive_internals PUBLIC gpurt_internals "${GPURT_JANSSON_LIBRARY}")
