# A struct with padding could not grow: an older program would have left those bytes unset.
add_library(headers_have_no_padding OBJECT no_padding.c)
target_include_directories(headers_have_no_padding PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_compile_options(headers_have_no_padding PRIVATE -Werror=padded)

find_program(GPURT_PYTHON python3)
if(GPURT_PYTHON AND NOT GPURT_SANITIZE)
  add_test(NAME manual.agrees_with_the_code
           COMMAND "${GPURT_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/test_manual.py")
  if(GPURT_CUDA_INCLUDE_DIR)
    set_tests_properties(manual.agrees_with_the_code PROPERTIES
                         ENVIRONMENT "GPURT_TEST_CUDA_INCLUDE_DIR=${GPURT_CUDA_INCLUDE_DIR}")
  endif()
endif()
