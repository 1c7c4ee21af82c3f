/* Two chains of kernels share a picture and a stream:
 *
 *     blur      -> edges -> histogram
 *     posterize -> edges -> histogram      (posterize does not compile)
 *
 * Nothing here checks an allocation, a write or a launch. Only reads are checked: the first
 * chain's succeed, the second's say why they cannot, and running it again heals it.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <gpurt.h>

#include "files.h"

extern const char filters_source[], posterize_source[];

enum { TILE = 16, HISTOGRAM_BLOCKS = 64 };

typedef struct demo {
    gpurt_stream *stream;
    gpurt_kernel *blur, *edges, *histogram, *broken_posterize, *posterize;
    const char *folder;
    const char *path; /* The picture in hand; NULL for the built-in one. */
    picture image;
    gpurt_handle input;
} demo;

/* What a chain writes, in order. */
enum { FILTERED, EDGES, BINS, STAGES };

typedef struct chain {
    const char *names[STAGES];
    picture_filter *reference;
    gpurt_handle buffers[STAGES];
} chain;

static picture_shape grey(picture_shape shape) {
    shape.channels = 1;
    return shape;
}

static size_t bytes_of(picture_shape shape) {
    return picture_samples(shape) * sizeof(uint16_t);
}

static gpurt_launch_desc tiles_over(picture_shape shape) {
    return (gpurt_launch_desc){
        .struct_size = sizeof(gpurt_launch_desc),
        .grid = {(shape.width + TILE - 1) / TILE, (shape.height + TILE - 1) / TILE, shape.channels},
        .block = {TILE, TILE, 1},
    };
}

static void allocate_chain(const demo *d, chain *c) {
    size_t sizes[STAGES] = {bytes_of(d->image.shape), bytes_of(grey(d->image.shape)),
                            HISTOGRAM_BINS * sizeof(uint32_t)};
    for (int stage = 0; stage < STAGES; stage++) {
        gpurt_alloc(d->stream, sizes[stage], &c->buffers[stage]);
        gpurt_set_label(c->buffers[stage], c->names[stage]);
    }
}

static void queue_edges_and_histogram(const demo *d, const chain *c) {
    picture_shape shape = d->image.shape;
    gpurt_launch_desc tiles = tiles_over(grey(shape));
    gpurt_arg edges[] = {gpurt_out(c->buffers[EDGES]), gpurt_in(c->buffers[FILTERED]),
                         gpurt_bytes(&shape, sizeof shape)};
    gpurt_launch(d->stream, d->edges, &tiles, edges, 3);

    uint32_t zero = 0;
    gpurt_fill(d->stream, c->buffers[BINS], &zero, sizeof zero);
    gpurt_launch_desc blocks =
        gpurt_launch_1d((uint64_t)HISTOGRAM_BLOCKS * HISTOGRAM_BINS, HISTOGRAM_BINS);
    gpurt_arg histogram[] = {gpurt_inout(c->buffers[BINS]), gpurt_in(c->buffers[EDGES]),
                             gpurt_i32(shape.width * shape.height), gpurt_i32(shape.white)};
    gpurt_launch(d->stream, d->histogram, &blocks, histogram, 4);
}

static void queue_blur_chain(const demo *d, const chain *c) {
    gpurt_launch_desc tiles = tiles_over(d->image.shape);
    gpurt_arg args[] = {gpurt_out(c->buffers[FILTERED]), gpurt_in(d->input),
                        gpurt_bytes(&d->image.shape, sizeof d->image.shape)};
    gpurt_launch(d->stream, d->blur, &tiles, args, 3);
    queue_edges_and_histogram(d, c);
}

static void queue_poster_chain(const demo *d, const chain *c, gpurt_kernel *posterize) {
    size_t count = picture_samples(d->image.shape);
    gpurt_launch_desc samples = gpurt_launch_1d(count, 256);
    gpurt_arg args[] = {gpurt_out(c->buffers[FILTERED]), gpurt_in(d->input), gpurt_i32((int)count),
                        gpurt_i32(d->image.shape.white)};
    gpurt_launch(d->stream, posterize, &samples, args, 4);
    queue_edges_and_histogram(d, c);
}

/* If the bytes cannot be trusted, prints why. */
static gpurt_status read_buffer(const demo *d, gpurt_handle buffer, void *destination) {
    gpurt_status status = gpurt_read(d->stream, buffer, destination, buffer.size);
    if (status == GPURT_OK) return status;
    printf("     gpurt_read returned %s:\n", gpurt_status_name(status));
    for (const char *line = gpurt_error_message(); *line != '\0'; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        printf("     | %.*s\n", length, line);
        line += length;
    }
    return status;
}

static bool read_check_and_save(const demo *d, const chain *c) {
    picture filtered = {d->image.shape, malloc(c->buffers[FILTERED].size)};
    picture edges = {grey(d->image.shape), malloc(c->buffers[EDGES].size)};
    uint32_t bins[HISTOGRAM_BINS];
    bool ok = read_buffer(d, c->buffers[FILTERED], filtered.samples) == GPURT_OK &&
              read_buffer(d, c->buffers[EDGES], edges.samples) == GPURT_OK &&
              read_buffer(d, c->buffers[BINS], bins) == GPURT_OK;
    if (ok) {
        ok = filter_matches(c->reference, &d->image, &filtered) &&
             filter_matches(reference_edges, &filtered, &edges) && histogram_matches(&edges, bins);
        puts(ok ? "     all three results match plain C" : "     the results DIFFER from plain C");
    }
    ok = ok && save_picture(d->folder, d->path, c->names[FILTERED], &filtered) &&
         save_picture(d->folder, d->path, c->names[EDGES], &edges) &&
         save_histogram(d->folder, d->path, c->names[BINS], bins);
    free(filtered.samples);
    free(edges.samples);
    return ok;
}

static bool show_failure_and_recovery(const demo *d, const chain *blur, const chain *poster) {
    queue_poster_chain(d, poster, d->broken_posterize);
    queue_blur_chain(d, blur);

    puts("\n  1. blur -> edges -> histogram, queued behind a chain that fails:");
    if (!read_check_and_save(d, blur)) return false;

    puts("\n  2. posterize -> edges -> histogram, whose first kernel does not compile:");
    uint32_t bins[HISTOGRAM_BINS];
    if (read_buffer(d, poster->buffers[BINS], bins) != GPURT_TAINTED) return false;

    puts("\n  3. The same chain into the same buffers, with posterize given -DLEVELS=4:");
    queue_poster_chain(d, poster, d->posterize);
    return read_check_and_save(d, poster);
}

static bool process(demo *d, const char *path) {
    if (!load_picture(path, &d->image)) return false;
    picture_shape shape = d->image.shape;
    printf("\n%s: %d x %d, %s\n", path == NULL ? "The built-in picture" : path, shape.width,
           shape.height, shape.channels == 3 ? "colour" : "grey");
    d->path = path;
    gpurt_alloc(d->stream, bytes_of(shape), &d->input);
    gpurt_write(d->stream, d->input, d->image.samples, bytes_of(shape));

    chain blur = {.names = {"blur", "blur-edges", "blur-histogram"}, .reference = reference_blur};
    chain poster = {.names = {"poster", "poster-edges", "poster-histogram"},
                    .reference = reference_posterize};
    allocate_chain(d, &blur);
    allocate_chain(d, &poster);
    bool ok = show_failure_and_recovery(d, &blur, &poster);

    for (int stage = 0; stage < STAGES; stage++) {
        gpurt_free(blur.buffers[stage]);
        gpurt_free(poster.buffers[stage]);
    }
    gpurt_free(d->input);
    free(d->image.samples);
    return ok;
}

static gpurt_kernel *create_kernel(gpurt_client *client, const char *file_name, const char *source,
                                   const char *name, const char *option) {
    gpurt_kernel_desc desc = {.struct_size = sizeof desc,
                              .source = source,
                              .name = name,
                              .file_name = file_name,
                              .options = &option,
                              .option_count = option != NULL};
    gpurt_kernel *kernel = NULL;
    gpurt_kernel_create(client, &desc, &kernel);
    return kernel;
}

static bool run(gpurt_client *client, const char *folder, char **paths, int count) {
    demo d = {
        .stream = gpurt_default_stream(client, 0),
        .blur = create_kernel(client, "filters.cu", filters_source, "blur", NULL),
        .edges = create_kernel(client, "filters.cu", filters_source, "edges", NULL),
        .histogram = create_kernel(client, "filters.cu", filters_source, "histogram", NULL),
        .broken_posterize =
            create_kernel(client, "posterize.cu", posterize_source, "posterize", NULL),
        .posterize =
            create_kernel(client, "posterize.cu", posterize_source, "posterize", "-DLEVELS=4"),
        .folder = folder,
    };
    bool ok = count > 0 || process(&d, NULL);
    for (int i = 0; i < count; i++) ok &= process(&d, paths[i]);

    gpurt_kernel *kernels[] = {d.blur, d.edges, d.histogram, d.broken_posterize, d.posterize};
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++) gpurt_kernel_destroy(kernels[i]);
    return ok;
}

int main(int argc, char **argv) {
    const char *folder = ".";
    for (int option; (option = getopt(argc, argv, "o:")) != -1; folder = optarg) {
        if (option == 'o') continue;
        fprintf(stderr, "usage: %s [-o folder] [picture.ppm ...]\n", argv[0]);
        return 2;
    }

    gpurt_client *client = NULL;
    gpurt_device_info device = {.struct_size = sizeof device};
    bool ok = gpurt_client_create(NULL, &client) == GPURT_OK &&
              gpurt_device_get_info(client, 0, &device) == GPURT_OK;
    if (ok) {
        printf("gpurt %s on %s: %s\n", gpurt_version(),
               device.backend == GPURT_BACKEND_CUDA ? "a GPU" : "the CPU", device.name);
        ok = run(client, folder, argv + optind, argc - optind);
    } else {
        fprintf(stderr, "%s\n", gpurt_error_message());
    }
    gpurt_client_destroy(client);
    return ok ? 0 : 1;
}
