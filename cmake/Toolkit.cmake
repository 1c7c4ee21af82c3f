# Finds the CUDA headers, which only the tests need: the library opens the driver and
# NVRTC at run time. Sets GPURT_CUDA_INCLUDE_DIR and GPURT_CUDA_HOME if there is a toolkit.
# The last place tried is where ./dev puts the one it fetches.
find_path(GPURT_CUDA_INCLUDE_DIR cudaTypedefs.h
          HINTS ENV CUDA_HOME ENV CUDA_PATH
          PATHS /usr/local/cuda /opt/cuda "${PROJECT_SOURCE_DIR}/build/toolkit"
          PATH_SUFFIXES include)
if(GPURT_CUDA_INCLUDE_DIR)
  cmake_path(GET GPURT_CUDA_INCLUDE_DIR PARENT_PATH GPURT_CUDA_HOME)
endif()
