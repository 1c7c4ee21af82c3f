#include <gpurt.h>

#include "consumer.h"

const char *consumer_double(float values[3]) {
    gpurt_client *client;
    if (gpurt_client_create(NULL, &client) != GPURT_OK) return gpurt_error_message();
    gpurt_stream *stream = gpurt_default_stream(client, 0);
    gpurt_kernel *twice;
    gpurt_kernel_desc desc = {.struct_size = sizeof desc,
                              .source = "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }",
                              .name = "twice"};
    gpurt_kernel_create(client, &desc, &twice);

    gpurt_handle x;
    gpurt_alloc(stream, sizeof(float[3]), &x);
    gpurt_write(stream, x, values, x.size);
    gpurt_launch_desc shape = gpurt_launch_1d(3, 3);
    gpurt_launch(stream, twice, &shape, (gpurt_arg[]){gpurt_inout(x)}, 1);
    gpurt_status status = gpurt_read(stream, x, values, x.size);

    gpurt_kernel_destroy(twice);
    gpurt_client_destroy(client);
    return status == GPURT_OK ? NULL : gpurt_error_message();
}
