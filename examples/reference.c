#include "reference.h"

#include <stdlib.h>
#include <string.h>

static int clamp(int value, int highest) {
    return value < 0 ? 0 : value > highest ? highest : value;
}

static int sample_at(const picture *in, int x, int y, int channel) {
    picture_shape shape = in->shape;
    int pixel = clamp(y, shape.height - 1) * shape.width + clamp(x, shape.width - 1);
    return in->samples[pixel * shape.channels + channel];
}

int reference_blur(const picture *in, int x, int y, int channel) {
    static const int weights[] = {1, 4, 6, 4, 1};
    int sum = 0;
    for (int j = 0; j < 5; j++)
        for (int i = 0; i < 5; i++)
            sum += weights[j] * weights[i] * sample_at(in, x + i - 2, y + j - 2, channel);
    return (sum + 128) / 256;
}

int reference_posterize(const picture *in, int x, int y, int channel) {
    int white = in->shape.white, steps = POSTER_LEVELS - 1;
    int level = (sample_at(in, x, y, channel) * steps + white / 2) / white;
    return level * white / steps;
}

int reference_edges(const picture *in, int x, int y, int channel) {
    (void)channel; /* The result has only one. */
    int strongest = 0;
    for (int c = 0; c < in->shape.channels; c++) {
        int across = 0, down = 0;
        for (int k = -1; k <= 1; k++) {
            int weight = k == 0 ? 2 : 1;
            across += weight * (sample_at(in, x + 1, y + k, c) - sample_at(in, x - 1, y + k, c));
            down += weight * (sample_at(in, x + k, y + 1, c) - sample_at(in, x + k, y - 1, c));
        }
        if (abs(across) + abs(down) > strongest) strongest = abs(across) + abs(down);
    }
    return clamp(strongest / 2, in->shape.white);
}

bool filter_matches(picture_filter *filter, const picture *in, const picture *out) {
    for (int y = 0; y < out->shape.height; y++)
        for (int x = 0; x < out->shape.width; x++)
            for (int channel = 0; channel < out->shape.channels; channel++)
                if (sample_at(out, x, y, channel) != filter(in, x, y, channel)) return false;
    return true;
}

bool histogram_matches(const picture *grey, const uint32_t bins[HISTOGRAM_BINS]) {
    uint32_t expected[HISTOGRAM_BINS] = {0};
    for (size_t i = 0; i < picture_samples(grey->shape); i++)
        expected[grey->samples[i] * HISTOGRAM_BINS / (grey->shape.white + 1)]++;
    return memcmp(bins, expected, sizeof expected) == 0;
}
