# Python cannot load a library that was built with a sanitizer.
if(GPURT_SANITIZE)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
set(environment GPURT_DEVICES=host PYTHONDONTWRITEBYTECODE=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
                "GPURT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache"
                "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/build/python-packages")
if(GPURT_CUDA_HOME)
  list(APPEND environment "CUDA_HOME=${GPURT_CUDA_HOME}")
endif()
if(TARGET cuda_double)
  list(APPEND environment "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_double>")
endif()

file(GLOB files CONFIGURE_DEPENDS test_*.py)
if(Python_VERSION VERSION_LESS 3.11) # tinygrad needs it.
  list(FILTER files EXCLUDE REGEX "/test_tinygrad[^/]*$")
endif()
foreach(file IN LISTS files)
  string(REGEX REPLACE "^.*/test_(.*)\\.py$" "python.\\1" name "${file}")
  add_test(NAME ${name} COMMAND Python::Interpreter -m pytest -q -p no:cacheprovider "${file}")
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
endforeach()
