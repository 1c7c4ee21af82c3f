// Rounds every sample to one of LEVELS values. It compiles only with -DLEVELS=n, an option that
// the demo forgets on purpose.
__global__ void posterize(unsigned short *out, const unsigned short *in, int count, int white) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, steps = LEVELS - 1;
    if (i < count) out[i] = (in[i] * steps + white / 2) / white * white / steps;
}
