#include "compute/engine/nvml.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* These are nvml.h's. */
enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_GPU_IS_LOST = 15,
    NVML_TEMPERATURE_GPU = 0,
    NVML_TEMPERATURE_THRESHOLD_SLOWDOWN = 1,
};

typedef struct nvml_percentages {
    unsigned gpu, memory;
} nvml_percentages;

struct nvml {
    void *handle;
    int (*nvmlInit_v2)(void);
    int (*nvmlShutdown)(void);
    int (*nvmlDeviceGetHandleByUUID)(const char *uuid, nvml_gpu **gpu);
    int (*nvmlDeviceGetTemperature)(nvml_gpu *gpu, int sensor, unsigned *celsius);
    int (*nvmlDeviceGetTemperatureThreshold)(nvml_gpu *gpu, int threshold, unsigned *celsius);
    int (*nvmlDeviceGetPowerUsage)(nvml_gpu *gpu, unsigned *milliwatts);
    int (*nvmlDeviceGetUtilizationRates)(nvml_gpu *gpu, nvml_percentages *percentages);
};

static bool find_functions(nvml *library) {
#define FIND(name)                                                                               \
    ((library->name = __extension__(__typeof__(library->name)) dlsym(library->handle, #name)) != \
     NULL)
    return FIND(nvmlInit_v2) && FIND(nvmlShutdown) && FIND(nvmlDeviceGetHandleByUUID) &&
           FIND(nvmlDeviceGetTemperature) && FIND(nvmlDeviceGetTemperatureThreshold) &&
           FIND(nvmlDeviceGetPowerUsage) && FIND(nvmlDeviceGetUtilizationRates);
#undef FIND
}

nvml *nvml_open(void) {
    nvml *library = calloc(1, sizeof *library);
    if (library == NULL) return NULL;
    library->handle = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
    if (library->handle != NULL) {
        if (find_functions(library) && library->nvmlInit_v2() == NVML_SUCCESS) return library;
        dlclose(library->handle);
    }
    free(library);
    return NULL;
}

/* NVML counts its starts, so this leaves the application's own use of it alone. */
void nvml_close(nvml *library) {
    if (library == NULL) return;
    library->nvmlShutdown();
    dlclose(library->handle);
    free(library);
}

nvml_gpu *nvml_find(const nvml *library, const uint8_t uuid[16]) {
    if (library == NULL) return NULL;
    char name[sizeof "GPU-01234567-0123-0123-0123-0123456789ab"] = "GPU";
    size_t length = sizeof "GPU" - 1;
    for (int i = 0; i < 16; i++) {
        if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) name[length++] = '-';
        length += (size_t)snprintf(name + length, sizeof name - length, "%02x", uuid[i]);
    }
    nvml_gpu *gpu = NULL;
    return library->nvmlDeviceGetHandleByUUID(name, &gpu) == NVML_SUCCESS ? gpu : NULL;
}

nvml_reading nvml_read(const nvml *library, nvml_gpu *gpu) {
    nvml_reading reading = {.temperature_c = NAN, .power_w = NAN, .utilization = NAN};
    if (gpu == NULL) return reading;
    unsigned celsius = 0, slowdown = 0, milliwatts = 0;
    nvml_percentages busy = {0};

    int result = library->nvmlDeviceGetTemperature(gpu, NVML_TEMPERATURE_GPU, &celsius);
    reading.is_lost = result == NVML_ERROR_GPU_IS_LOST;
    if (result == NVML_SUCCESS) {
        reading.temperature_c = celsius;
        result = library->nvmlDeviceGetTemperatureThreshold(
            gpu, NVML_TEMPERATURE_THRESHOLD_SLOWDOWN, &slowdown);
        reading.is_too_hot = result == NVML_SUCCESS && slowdown > 0 && celsius >= slowdown;
    }
    if (library->nvmlDeviceGetPowerUsage(gpu, &milliwatts) == NVML_SUCCESS) {
        reading.power_w = milliwatts / 1000.0;
    }
    if (library->nvmlDeviceGetUtilizationRates(gpu, &busy) == NVML_SUCCESS) {
        reading.utilization = busy.gpu / 100.0;
    }
    return reading;
}
