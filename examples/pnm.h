/* PGM and PPM pictures: P2, P3, P5 and P6, of up to 16 bits. */
#ifndef GPURT_EXAMPLES_PNM_H
#define GPURT_EXAMPLES_PNM_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Small enough that any sample's index is an int, and any height fits a grid of 16-row blocks. */
enum { PICTURE_MAX_SIDE = 1000000, PICTURE_MAX_SAMPLES = 1 << 30 };

typedef struct picture_shape {
    int width, height;
    int channels; /* 1 for grey, 3 for colour. */
    int white;    /* The largest sample. */
} picture_shape;

typedef struct picture {
    picture_shape shape;
    uint16_t *samples; /* Row by row, channels interleaved. From malloc. */
} picture;

typedef struct pnm_error {
    char text[160];
} pnm_error;

static inline size_t picture_samples(picture_shape shape) {
    return (size_t)shape.width * shape.height * shape.channels;
}

/* Reads the file's first picture. On failure there is nothing to free. */
bool pnm_read(FILE *file, picture *out, pnm_error *error);
/* Writes P5 or P6. On failure, errno says why. */
bool pnm_write(FILE *file, const picture *image);

#endif
