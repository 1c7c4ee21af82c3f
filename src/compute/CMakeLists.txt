if(NOT has_jansson)
  message(FATAL_ERROR "Jansson not found: install libjansson-dev, or pass -DGPURT_BUILD_COMPUTE=OFF")
endif()

# It reaches gpurt through the public API alone, and has its own copy of the generic helpers.
add_library(gpurt_compute SHARED publish.c ../base/api.c ../base/arena.c ../base/array.c
            ../base/clock.c ../base/error.c ../base/hash.c ../base/text.c)
add_library(gpurt::compute ALIAS gpurt_compute)
set_target_properties(gpurt_compute PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH "$ORIGIN")
target_include_directories(gpurt_compute PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_include_directories(gpurt_compute SYSTEM PRIVATE "${GPURT_XXHASH_INCLUDE_DIR}"
                                                        "${GPURT_JANSSON_INCLUDE_DIR}")
target_link_libraries(gpurt_compute PUBLIC gpurt
                      PRIVATE "${GPURT_JANSSON_LIBRARY}" Threads::Threads m ${CMAKE_DL_LIBS})

foreach(folder graph engine archive)
  add_subdirectory(${folder})
endforeach()

gpurt_embed(gpurt_compute fused_operations graph/operations.cuh)
gpurt_embed(gpurt_compute fused_reduction graph/reduction.cuh)
gpurt_embed(gpurt_compute engine_probe_source engine/probe.cu)

install(TARGETS gpurt_compute)
install(FILES "${PROJECT_SOURCE_DIR}/include/gpurt_compute.h" TYPE INCLUDE)
