/* The demo's kernels in plain C, to check them against. */
#ifndef GPURT_EXAMPLES_REFERENCE_H
#define GPURT_EXAMPLES_REFERENCE_H

#include "pnm.h"

enum { HISTOGRAM_BINS = 256, POSTER_LEVELS = 4 };

/* One sample of a filter's result. */
typedef int picture_filter(const picture *in, int x, int y, int channel);
picture_filter reference_blur, reference_posterize, reference_edges;

/* Whether `out` is, sample for sample, what the filter makes of `in`. */
bool filter_matches(picture_filter *filter, const picture *in, const picture *out);
bool histogram_matches(const picture *grey, const uint32_t bins[HISTOGRAM_BINS]);

#endif
