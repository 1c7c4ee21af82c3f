# Each library is compiled once, and linked both ways from the same objects.

# gpurt_objects(<target> <source>...) makes an object library for gpurt_library.
function(gpurt_objects target)
  add_library(${target} OBJECT ${ARGN})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/include"
                                               "${PROJECT_SOURCE_DIR}/src")
  # Symbols can be made local only in machine code. This comes after a parent project's -flto.
  if(GPURT_BUILD_STATIC)
    target_compile_options(${target} PRIVATE -fno-lto)
  endif()
endfunction()

# gpurt_library(<target> <object library>...) makes the shared <target>, which exports what
# <target>.map lists, and <target>_static.
function(gpurt_library target)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  set(version_script "${CMAKE_CURRENT_SOURCE_DIR}/${target}.map")
  add_library(${target} SHARED ${objects})
  set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS "${version_script}")
  target_link_options(${target} PRIVATE "-Wl,--version-script=${version_script}")
  gpurt_make_public(${target})
  if(GPURT_BUILD_STATIC)
    gpurt_static_library(${target} ${objects})
    add_dependencies(${target}_static ${ARGN})
  endif()
endfunction()

# Internal names have no prefix, and in an archive being hidden does not keep them from clashing
# with a program's own. So the objects are merged into one, in which they can be local.
function(gpurt_static_library name)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/merged/$<CONFIG>")
  set(merged "${folder}/${name}.o")
  add_custom_command(
    OUTPUT "${merged}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND "${CMAKE_LINKER}" -r -o "${merged}" ${ARGN}
    COMMAND "${CMAKE_OBJCOPY}" --localize-hidden "${merged}"
    DEPENDS ${ARGN}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${name}_static STATIC "${merged}")
  set_target_properties(${name}_static PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C)
  gpurt_make_public(${name}_static)
endfunction()

# A parent project knows it by the same name as find_package does: gpurt_compute is gpurt::compute.
function(gpurt_make_public target)
  string(REGEX REPLACE "^gpurt_" "" name ${target})
  add_library(gpurt::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
endfunction()

# gpurt_link(<target> ...) is target_link_libraries for both forms of a library.
function(gpurt_link target)
  target_link_libraries(${target} ${ARGN})
  if(GPURT_BUILD_STATIC)
    target_link_libraries(${target}_static ${ARGN})
  endif()
endfunction()
