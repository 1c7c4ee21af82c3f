/* A double-buffered upload: one stream copies a chunk while another adds up the one before.
 *
 * It needs no event and no wait. The kernel waits for the copy that writes its input, the copy
 * for the kernel that last read its buffer, and the map for the copy that last read its bytes.
 */
#include <inttypes.h>

#include "example.h"

extern const char upload_source[];

enum { CHUNKS = 12, CHUNK_VALUES = 1 << 18, CHUNK_BYTES = CHUNK_VALUES * sizeof(uint32_t) };

/* Stands for reading a file. Returns the sum of what it read. */
static uint64_t produce_chunk(gpurt_handle staging) {
    void *memory = NULL;
    must(gpurt_map(staging, GPURT_OUT, &memory));
    uint32_t *values = memory;
    uint64_t sum = 0;
    for (int i = 0; i < CHUNK_VALUES; i++) {
        values[i] = (uint32_t)lrand48();
        sum += values[i];
    }
    must(gpurt_unmap(staging, NULL));
    return sum;
}

int main(void) {
    gpurt_client *client = open_client();
    gpurt_kernel *add_up = kernel_from(client, upload_source, "add_up");
    gpurt_stream *copying = NULL, *computing = NULL;
    must(gpurt_stream_create(client, NULL, &copying));
    must(gpurt_stream_create(client, NULL, &computing));

    gpurt_handle staging[2], on_device[2];
    for (int side = 0; side < 2; side++) {
        gpurt_alloc_pinned(copying, CHUNK_BYTES, &staging[side]);
        gpurt_alloc(copying, CHUNK_BYTES, &on_device[side]);
    }
    uint64_t expected = 0, actual = 0;
    gpurt_handle total = labelled_buffer(computing, "total", sizeof actual);
    gpurt_fill(computing, total, &(uint64_t){0}, sizeof(uint64_t));

    gpurt_launch_desc threads = gpurt_launch_1d(CHUNK_VALUES / 16, 256);
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        int side = chunk % 2;
        expected += produce_chunk(staging[side]);
        gpurt_copy(copying, on_device[side], staging[side]);
        gpurt_arg args[] = {gpurt_inout(total), gpurt_in(on_device[side]), gpurt_i32(CHUNK_VALUES)};
        gpurt_launch(computing, add_up, &threads, args, COUNT_OF(args));
    }
    must(gpurt_read(computing, total, &actual, sizeof actual));

    gpurt_stats stats = {.struct_size = sizeof stats};
    must(gpurt_client_stats(client, &stats));
    printf("the total is %" PRIu64 ", and should be %" PRIu64 "\n", actual, expected);
    printf("gpurt put %" PRIu64 " waits between the streams\n", stats.stream_waits);

    gpurt_stream_destroy(copying);
    gpurt_stream_destroy(computing);
    gpurt_kernel_destroy(add_up);
    gpurt_client_destroy(client);
    return actual == expected ? EXIT_SUCCESS : EXIT_FAILURE;
}
