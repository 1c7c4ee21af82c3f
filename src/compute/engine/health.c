#include "compute/engine/health.h"

#include "base/clock.h"
#include "compute/engine/engine.h"

/* Three failures in a row take a perfect device below the default floor, and so does heat. */
#define LATEST_WEIGHT 0.25
#define HEAT_FACTOR 0.25
/* NVML is too slow to ask before every execution. */
#define SENSORS_LAST_NS (1000 * NS_PER_MS)

double health_score(const health_record *record) {
    if (record->is_lost) return 0;
    return record->reliability * (record->sensors.is_too_hot ? HEAT_FACTOR : 1);
}

void health_observe(health_record *record, gpurt_status outcome) {
    switch (outcome) {
    case GPURT_OK: break;
    case GPURT_ERROR_TIMEOUT: record->timeouts++; break;
    case GPURT_ERROR_FAULT: record->faults++; break;
    case GPURT_ERROR_DEVICE_LOST:
        record->faults += !record->is_lost;
        record->is_lost = true;
        break;
    default: return; /* The rest say nothing about the device. */
    }
    record->reliability += LATEST_WEIGHT * ((outcome == GPURT_OK) - record->reliability);
}

static void read_sensors(gpurt_engine *engine, engine_device *device) {
    nvml_reading sensors = nvml_read(engine->nvml, device->gpu);
    engine_lock(engine);
    device->record.sensors = sensors;
    device->record.sensors_read_at = clock_now_ns();
    if (sensors.is_lost) health_observe(&device->record, GPURT_ERROR_DEVICE_LOST);
    engine_unlock(engine);
}

gpurt_status health_refresh(gpurt_engine *engine, uint32_t device, size_t *out_free_bytes,
                            error_info *error) {
    engine_device *state = &engine->devices[device];
    engine_lock(engine);
    bool is_lost = state->record.is_lost;
    bool is_stale = clock_now_ns() - state->record.sensors_read_at >= SENSORS_LAST_NS;
    engine_unlock(engine);
    *out_free_bytes = 0;
    if (is_lost) return GPURT_OK;
    if (is_stale) read_sensors(engine, state);

    gpurt_status status = gpurt_device_get_free_memory(engine->client, device, out_free_bytes);
    if (status != GPURT_ERROR_DEVICE_LOST) return error_from_call(status, error);
    engine_lock(engine);
    health_observe(&state->record, status);
    engine_unlock(engine);
    return GPURT_OK;
}

gpurt_status gpurt_engine_get_health(gpurt_engine *engine, uint32_t device,
                                     gpurt_device_health *out) {
    error_info error = {0};
    if (engine_check(engine, device, &error) != GPURT_OK) return error_publish(&error);
    engine_device *state = &engine->devices[device];
    size_t free_bytes = 0;
    read_sensors(engine, state);
    if (health_refresh(engine, device, &free_bytes, &error) != GPURT_OK) {
        return error_publish(&error);
    }

    engine_lock(engine);
    const health_record *record = &state->record;
    gpurt_device_health health = {.health = health_score(record),
                                  .faults = record->faults,
                                  .timeouts = record->timeouts,
                                  .load = state->load,
                                  .free_bytes = free_bytes,
                                  .temperature_c = record->sensors.temperature_c,
                                  .power_w = record->sensors.power_w,
                                  .utilization = record->sensors.utilization};
    engine_unlock(engine);
    return call_end(sized_write(out, &health, sizeof health, "gpurt_device_health", &error),
                    &error);
}
