/* What the short examples share. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <stdio.h>
#include <stdlib.h>

#include <gpurt.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Ends the program with gpurt's message unless the status is OK. */
static inline void must(gpurt_status status) {
    if (status == GPURT_OK) return;
    fprintf(stderr, "%s: %s\n", gpurt_status_name(status), gpurt_error_message());
    exit(EXIT_FAILURE);
}

/* On the GPUs if there are any, and otherwise on the CPU. */
static inline gpurt_client *open_client(void) {
    gpurt_client *client = NULL;
    gpurt_device_info device = {.struct_size = sizeof device};
    must(gpurt_client_create(NULL, &client));
    must(gpurt_device_get_info(client, 0, &device));
    printf("on %s\n", device.name);
    return client;
}

static inline gpurt_kernel *kernel_from(gpurt_client *client, const char *source,
                                        const char *name) {
    gpurt_kernel_desc desc = {.struct_size = sizeof desc, .source = source, .name = name};
    gpurt_kernel *kernel = NULL;
    must(gpurt_kernel_create(client, &desc, &kernel));
    return kernel;
}

/* It is freed with the client. A failure needs no check here: the buffer carries it. */
static inline gpurt_handle labelled_buffer(gpurt_stream *stream, const char *label, size_t size) {
    gpurt_handle buffer;
    gpurt_alloc(stream, size, &buffer);
    gpurt_set_label(buffer, label);
    return buffer;
}

#endif
