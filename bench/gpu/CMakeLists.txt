include("${PROJECT_SOURCE_DIR}/cmake/Toolkit.cmake")
if(NOT GPURT_CUDA_INCLUDE_DIR)
  return()
endif()

add_executable(gpurt_overhead driver_side.c gpurt_side.c overhead.c)
gpurt_embed(gpurt_overhead accumulate_ptx accumulate.ptx)
target_include_directories(gpurt_overhead SYSTEM PRIVATE "${GPURT_CUDA_INCLUDE_DIR}")
target_link_libraries(gpurt_overhead PRIVATE gpurt::gpurt ${CMAKE_DL_LIBS})

if(TARGET cuda_double)
  set_target_properties(gpurt_overhead PROPERTIES EXCLUDE_FROM_ALL FALSE)
  add_dependencies(gpurt_overhead cuda_double)
  set(name double.the_gpu_benchmark_gets_every_result_right)
  add_test(NAME ${name} COMMAND gpurt_overhead --quick)
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
    "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_double>;GPURT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
endif()
