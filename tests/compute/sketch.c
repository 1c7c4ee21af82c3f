#include "compute/sketch.h"

sketch sketch_open(fixture *f) {
    sketch s = {.f = f};
    assert_ok(gpurt_engine_create(f->client, NULL, &s.engine));
    sketch_restart(&s);
    return s;
}

void sketch_close(sketch *s) {
    gpurt_computation_destroy(s->computation);
    gpurt_builder_destroy(s->builder);
    gpurt_engine_destroy(s->engine);
}

void sketch_restart(sketch *s) {
    gpurt_builder_destroy(s->builder);
    assert_ok(gpurt_builder_create(&s->builder));
}

gpurt_status sketch_compile(sketch *s, const gpurt_value *outputs, size_t count, uint32_t flags) {
    gpurt_computation_destroy(s->computation);
    s->computation = NULL;
    return gpurt_computation_create(s->engine, s->builder, outputs, count, flags, &s->computation);
}

gpurt_computation_info info_of(sketch *s) {
    gpurt_computation_info info = {.struct_size = sizeof info};
    assert_ok(gpurt_computation_get_info(s->computation, 0, &info));
    return info;
}

gpurt_handle counting(sketch *s, size_t count) {
    int32_t *values = scratch(s->f, count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = (int32_t)i;
    return buffer_from(s->f, values, count * sizeof *values);
}
