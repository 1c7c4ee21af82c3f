#include "files.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool complain(const char *path, const char *reason) {
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", path, reason);
    return false;
}

/* The Mandelbrot set, which has both flat areas and fine edges. */
static bool draw_picture(picture *out) {
    enum { WIDTH = 640, HEIGHT = 480, STEPS = 48 };
    out->shape = (picture_shape){WIDTH, HEIGHT, 3, UINT8_MAX};
    uint16_t *sample = out->samples = malloc(picture_samples(out->shape) * sizeof *sample);
    if (sample == NULL) return complain("the built-in picture", strerror(errno));
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            double re = 0, im = 0;
            int step = 0;
            for (; step < STEPS && re * re + im * im < 4; step++) {
                double next = re * re - im * im + (x - 450) / 200.0;
                im = 2 * re * im + (y - 240) / 200.0;
                re = next;
            }
            for (int rate = 5; rate <= 19; rate += 7) *sample++ = step % STEPS * rate % 256;
        }
    }
    return true;
}

bool load_picture(const char *path, picture *out) {
    if (path == NULL) return draw_picture(out);
    FILE *file = fopen(path, "rb");
    if (file == NULL) return complain(path, strerror(errno));
    pnm_error error;
    bool ok = pnm_read(file, out, &error);
    fclose(file);
    return ok || complain(path, error.text);
}

typedef struct output {
    char path[PATH_MAX];
    FILE *file;
} output;

static bool open_output(const char *folder, const char *input, const char *suffix,
                        const char *extension, output *out) {
    const char *name = input == NULL ? "built-in" : basename(input), *dot = strrchr(name, '.');
    int stem = (int)(dot == NULL ? strlen(name) : (size_t)(dot - name));
    if (mkdir(folder, 0777) != 0 && errno != EEXIST) return complain(folder, strerror(errno));
    if (snprintf(out->path, PATH_MAX, "%s/%.*s-%s.%s", folder, stem, name, suffix, extension) >=
        PATH_MAX)
        return complain(folder, strerror(ENAMETOOLONG));
    out->file = fopen(out->path, "wb");
    return out->file != NULL || complain(out->path, strerror(errno));
}

static bool close_output(output *out, bool written) {
    if (fclose(out->file) != 0 || !written) return complain(out->path, strerror(errno));
    printf("     wrote %s\n", out->path);
    return true;
}

bool save_picture(const char *folder, const char *path, const char *suffix, const picture *image) {
    output out;
    return open_output(folder, path, suffix, image->shape.channels == 3 ? "ppm" : "pgm", &out) &&
           close_output(&out, pnm_write(out.file, image));
}

bool save_histogram(const char *folder, const char *path, const char *suffix,
                    const uint32_t bins[HISTOGRAM_BINS]) {
    output out;
    if (!open_output(folder, path, suffix, "csv", &out)) return false;
    fputs("bin,pixels\n", out.file);
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++)
        fprintf(out.file, "%d,%" PRIu32 "\n", bin, bins[bin]);
    return close_output(&out, !ferror(out.file));
}
