#include <cuda_runtime.h>

// The toolkit's own <cuda.h>, spelled so as not to name this file. Kernels use its CUtensorMap.
#if __has_include(<./cuda.h>)
#include <./cuda.h>
#endif
