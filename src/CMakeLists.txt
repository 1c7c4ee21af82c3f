find_path(GPURT_XXHASH_INCLUDE_DIR xxhash.h)
if(NOT GPURT_XXHASH_INCLUDE_DIR)
  message(FATAL_ERROR "xxhash.h not found: install libxxhash-dev, or set GPURT_XXHASH_INCLUDE_DIR")
endif()

add_library(gpurt SHARED)
add_library(gpurt::gpurt ALIAS gpurt)
set_target_properties(gpurt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_include_directories(gpurt PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(gpurt PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
# Thread-exit and fork handlers outlive a dlclose, so the library must too.
target_link_options(gpurt PRIVATE LINKER:-z,nodelete)

# The same objects with nothing hidden, for unit tests and the driver double.
add_library(gpurt_internals STATIC EXCLUDE_FROM_ALL)
target_include_directories(gpurt_internals PUBLIC "${PROJECT_SOURCE_DIR}/include" .)
target_link_libraries(gpurt_internals PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})

# gpurt_layer(<name> <source>...) makes the object library gpurt_<name> part of both.
function(gpurt_layer name)
  add_library(gpurt_${name} OBJECT ${ARGN})
  target_include_directories(gpurt_${name} PRIVATE "${PROJECT_SOURCE_DIR}/include"
                                                   "${PROJECT_SOURCE_DIR}/src")
  target_sources(gpurt PRIVATE $<TARGET_OBJECTS:gpurt_${name}>)
  target_sources(gpurt_internals PRIVATE $<TARGET_OBJECTS:gpurt_${name}>)
endfunction()

# Each layer uses only those before it.
foreach(layer base taint order ptx jit native device cuda host core)
  add_subdirectory(${layer})
endforeach()

install(TARGETS gpurt)
install(FILES "${PROJECT_SOURCE_DIR}/include/gpurt.h" TYPE INCLUDE)

if(GPURT_BUILD_COMPUTE)
  add_subdirectory(compute)
endif()
