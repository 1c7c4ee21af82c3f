/* A stand-in for libnvidia-ml.so.1. It knows the double's first four GPUs, in reverse order:
 * 0 is too hot, 1 is well, 2 has no sensors, and 3 is lost. */
#ifndef GPURT_TESTS_ENGINE_MOCK_NVML_H
#define GPURT_TESTS_ENGINE_MOCK_NVML_H

/* The type of its variable `mock_nvml`. */
typedef struct mock_nvml_state {
    int init_result;
    int starts, shutdowns;
    unsigned hot_celsius; /* Of GPU 0. They all slow down at 90. */
} mock_nvml_state;

#endif
