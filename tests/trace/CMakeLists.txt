if(NOT has_jansson)
  return()
endif()

add_library(trace_reader OBJECT reader.c)
target_link_libraries(trace_reader PUBLIC test_harness "${GPURT_JANSSON_LIBRARY}")
target_include_directories(trace_reader SYSTEM PUBLIC "${GPURT_JANSSON_INCLUDE_DIR}")

# trace_test(<target> ...) is gpurt_device_test with the faults' vocabulary and the reader.
function(trace_test target)
  gpurt_device_test(${target} $<TARGET_OBJECTS:conformance_steps> $<TARGET_OBJECTS:concurrency_steps>
                    $<TARGET_OBJECTS:fault_steps> ${ARGN})
  target_link_libraries(${target} PRIVATE trace_reader)
endfunction()

trace_test(trace picture_test.c log_test.c)
trace_test(trace_host file_test.c BACKENDS host)

trace_test(trace_scarcity scarcity_test.c)
set_property(TARGET trace_scarcity PROPERTY LINK_LIBRARIES gpurt_scarce test_harness trace_reader)

if(GPURT_NVTX AND GPURT_NVTX_INCLUDE_DIR)
  add_library(nvtx_tool MODULE nvtx_tool.c)
  target_include_directories(nvtx_tool SYSTEM PRIVATE "${GPURT_NVTX_INCLUDE_DIR}")
  target_sources(trace_host PRIVATE nvtx_test.c)
  target_compile_definitions(trace_host PRIVATE NVTX_TOOL="$<TARGET_FILE:nvtx_tool>")
  add_dependencies(trace_host nvtx_tool)
endif()
