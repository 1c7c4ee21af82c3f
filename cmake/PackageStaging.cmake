# CPack runs this on the files that it is about to pack.
set(staging "${CPACK_TEMPORARY_DIRECTORY}")

# CPack strips only what is linked.
file(GLOB_RECURSE archives "${staging}/*.a")
foreach(archive IN LISTS archives)
  execute_process(COMMAND "${CPACK_GPURT_OBJCOPY}" --strip-debug "${archive}"
                  COMMAND_ERROR_IS_FATAL ANY)
endforeach()

if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()

# Debian wants a copyright file under each package's own name, and has the Apache licence already.
foreach(component IN LISTS CPACK_COMPONENTS_ALL)
  string(TOUPPER ${component} key)
  set(docs "${staging}/${component}/usr/share/doc")
  file(REMOVE_RECURSE "${docs}")
  file(COPY "${CPACK_GPURT_COPYRIGHT}" DESTINATION "${docs}/${CPACK_DEBIAN_${key}_PACKAGE_NAME}"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
endforeach()

file(GLOB pages "${staging}/*/usr/share/man/man1/*.1")
if(pages)
  execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
endif()

# These stay in /usr, and pkg-config leaves the system's folders out only if it knows them.
file(GLOB_RECURSE descriptions "${staging}/*.pc")
foreach(description IN LISTS descriptions)
  file(READ "${description}" text)
  string(REGEX REPLACE "^prefix=[^\n]*" "prefix=/usr" text "${text}")
  file(WRITE "${description}" "${text}")
endforeach()
