# gpurt_compute_test(<target> <source>... [BACKENDS ...]) is gpurt_device_test with this library.
function(gpurt_compute_test target)
  gpurt_device_test(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE gpurt_compute)
endfunction()

gpurt_compute_test(compute_graphs sketch.c building_test.c fusion_test.c running_test.c)

if(NOT GPURT_SANITIZE)
  add_test(NAME library.compute_exports_its_header_and_needs_only_gpurt_and_jansson
           COMMAND "${CMAKE_COMMAND}" "-DLIBRARY=$<TARGET_FILE:gpurt_compute>"
                   "-DHEADER=${PROJECT_SOURCE_DIR}/include/gpurt_compute.h" "-DNM=${CMAKE_NM}"
                   "-DREADELF=${CMAKE_READELF}" "-DALSO_NEEDS=gpurt|jansson"
                   -P "${PROJECT_SOURCE_DIR}/tests/conformance/library.cmake")
endif()

foreach(folder engine archive numpy)
  add_subdirectory(${folder})
endforeach()
