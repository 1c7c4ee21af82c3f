if(NOT GPURT_CUDA_INCLUDE_DIR)
  message(STATUS "No CUDA headers: the driver double and its tests are left out")
  return()
endif()

# Alone in its folder, so that LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_double> selects it.
add_library(cuda_double SHARED control.c)
set_target_properties(cuda_double PROPERTIES
                      OUTPUT_NAME cuda PREFIX lib SUFFIX .so.1
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/driver")
target_include_directories(cuda_double INTERFACE ..)
target_include_directories(cuda_double SYSTEM PUBLIC "${GPURT_CUDA_INCLUDE_DIR}")
target_link_libraries(cuda_double PRIVATE gpurt_internals)
