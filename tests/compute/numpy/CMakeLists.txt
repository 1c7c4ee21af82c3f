# Python cannot load a library that was built with a sanitizer.
if(GPURT_SANITIZE)
  return()
endif()

function(add_python_test name)
  set(environment "GPURT_COMPUTE_LIBRARY=$<TARGET_FILE:gpurt_compute>" GPURT_DEVICES=host
                  "GPURT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
  if(GPURT_CUDA_HOME)
    list(APPEND environment "CUDA_HOME=${GPURT_CUDA_HOME}")
  endif()
  add_test(NAME numpy.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run.sh" ${ARGN})
  set_tests_properties(numpy.${name} PROPERTIES
                       ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

add_python_test(files_pass_both_ways_with_safetensors tensor_files.py)
add_python_test(random_graphs_agree_with_numpy random_graphs.py 0 12)
