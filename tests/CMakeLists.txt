find_path(GPURT_CMOCKA_INCLUDE_DIR cmocka.h)
find_library(GPURT_CMOCKA_LIBRARY cmocka)
if(NOT GPURT_CMOCKA_INCLUDE_DIR OR NOT GPURT_CMOCKA_LIBRARY)
  message(FATAL_ERROR "cmocka not found: install libcmocka-dev, or pass -DGPURT_BUILD_TESTS=OFF")
endif()

include("${PROJECT_SOURCE_DIR}/cmake/Toolkit.cmake")
include("${PROJECT_SOURCE_DIR}/cmake/Tests.cmake")

add_library(test_runner STATIC support/runner.c)
target_include_directories(test_runner PUBLIC .)
target_include_directories(test_runner SYSTEM PUBLIC "${GPURT_CMOCKA_INCLUDE_DIR}")
target_link_libraries(test_runner PUBLIC "${GPURT_CMOCKA_LIBRARY}")

add_library(scarce_heap OBJECT support/scarce_heap.c)
target_include_directories(scarce_heap PUBLIC .)
foreach(name malloc calloc realloc aligned_alloc posix_memalign strdup strndup mmap pthread_create)
  target_link_options(scarce_heap INTERFACE LINKER:--wrap=${name})
endforeach()

foreach(folder double harness base ptx jit native device cuda host
               conformance concurrency model faults instructions kernels forms fuzz manual)
  add_subdirectory(${folder})
endforeach()
if(GPURT_BUILD_COMPUTE)
  add_subdirectory(compute)
endif()
