# One program for each runtime that compare.py times. `./dev bench` installs what they need.

# Shared, because python_peer.py loads it too.
add_library(peer SHARED peer.c workloads.c)
target_link_libraries(peer PRIVATE m)

function(add_peer name)
  add_executable(peer_${name} ${name}_peer.c)
  target_link_libraries(peer_${name} PRIVATE peer ${ARGN})
endfunction()

add_peer(gpurt gpurt::gpurt)
gpurt_embed(peer_gpurt kernels_source kernels.cu)

if(GPURT_BUILD_COMPUTE)
  add_peer(adam gpurt::compute m)
  target_include_directories(peer_adam PRIVATE "${PROJECT_SOURCE_DIR}/examples")
endif()

# Kernels in C are compiled for this machine, as those of the other peers are.
set(for_this_machine -O3 -march=native -ffp-contract=fast)

add_peer(openmp -fopenmp)
target_compile_options(peer_openmp PRIVATE -fopenmp ${for_this_machine})

# The headers alone are enough to lint it.
find_path(GPURT_OPENCL_INCLUDE_DIR CL/cl.h)
if(GPURT_OPENCL_INCLUDE_DIR)
  add_peer(opencl OpenCL)
  target_include_directories(peer_opencl SYSTEM PRIVATE "${GPURT_OPENCL_INCLUDE_DIR}")
  gpurt_embed(peer_opencl kernels_source kernels.cl)
endif()

find_path(GPURT_STARPU_INCLUDE_DIR starpu.h PATH_SUFFIXES starpu/1.4 starpu/1.3)
find_library(GPURT_STARPU_LIBRARY NAMES starpu-1.4 starpu-1.3)
if(GPURT_STARPU_INCLUDE_DIR AND GPURT_STARPU_LIBRARY)
  add_peer(starpu "${GPURT_STARPU_LIBRARY}")
  target_include_directories(peer_starpu SYSTEM PRIVATE "${GPURT_STARPU_INCLUDE_DIR}")
  target_compile_options(peer_starpu PRIVATE ${for_this_machine})
endif()
