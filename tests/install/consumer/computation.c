#include <string.h>

#include <gpurt_compute.h>

#include "consumer.h"

static gpurt_status execute_doubling(gpurt_engine *engine, gpurt_tensor tensor) {
    gpurt_builder *builder;
    gpurt_builder_create(&builder);
    gpurt_value x = gpurt_parameter(builder, tensor.type);
    gpurt_value sum = gpurt_binary(builder, GPURT_OP_ADD, x, x);
    gpurt_computation *doubling = NULL;
    gpurt_status status = gpurt_computation_create(engine, builder, &sum, 1, 0, &doubling);
    if (status == GPURT_OK)
        status = gpurt_computation_execute(doubling, &tensor, 1, &tensor, 1, NULL);
    gpurt_computation_destroy(doubling);
    gpurt_builder_destroy(builder);
    return status;
}

const char *consumer_double(float values[3]) {
    /* Each library has its own copy of the error helpers, but they share one message. */
    gpurt_archive *archive;
    if (gpurt_archive_load("no-such-file", &archive) == GPURT_OK ||
        strstr(gpurt_error_message(), "no-such-file") == NULL)
        return "libgpurt_compute's message did not reach libgpurt";

    gpurt_client *client = NULL;
    gpurt_engine *engine = NULL;
    gpurt_status status = gpurt_client_create(NULL, &client);
    if (status == GPURT_OK) status = gpurt_engine_create(client, NULL, &engine);
    if (status == GPURT_OK)
        status = execute_doubling(engine, (gpurt_tensor){{GPURT_DTYPE_F32, 1, {3}}, values});
    gpurt_engine_destroy(engine);
    gpurt_client_destroy(client);
    return status == GPURT_OK ? NULL : gpurt_error_message();
}
