// The device side of the runtime is built into NVRTC. Under nvcc these come along with it.
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
