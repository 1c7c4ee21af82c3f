__global__ void saxpy(float *out, const float *x, const float *y, float a) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = a * x[i] + y[i];
}
