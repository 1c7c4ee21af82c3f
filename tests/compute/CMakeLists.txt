# gpurt_compute_test(<target> <source>... [BACKENDS ...]) is gpurt_device_test with this library.
function(gpurt_compute_test target)
  gpurt_device_test(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE gpurt_compute)
endfunction()

foreach(folder engine archive numpy)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
  endif()
endforeach()
