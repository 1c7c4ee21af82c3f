/* The backend's objects that refer to each other. */
#ifndef GPURT_CUDA_TYPES_H
#define GPURT_CUDA_TYPES_H

#include "cuda/abi.h"
#include "device/device.h"

typedef struct cuda_gpu cuda_gpu;
typedef struct cuda_group cuda_group;
typedef struct cuda_queue cuda_queue;

#endif
