/* The demo's input and output. Each function says what went wrong before it returns false. */
#ifndef GPURT_EXAMPLES_FILES_H
#define GPURT_EXAMPLES_FILES_H

#include "reference.h"

/* With `path` NULL, draws the built-in picture. */
bool load_picture(const char *path, picture *out);

/* These write <folder>/<path's name>-<suffix>.<pgm, ppm or csv>, making the folder if need be. */
bool save_picture(const char *folder, const char *path, const char *suffix, const picture *image);
bool save_histogram(const char *folder, const char *path, const char *suffix,
                    const uint32_t bins[HISTOGRAM_BINS]);

#endif
