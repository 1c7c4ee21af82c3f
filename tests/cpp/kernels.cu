extern "C" __global__ void add(int *to, const int *from, int amount) {
    to[threadIdx.x] = from[threadIdx.x] + amount;
}

extern "C" __global__ void scale(float *x, float by) {
    x[threadIdx.x] *= by;
}

extern "C" __global__ void nothing() {}

struct pair {
    short first;
    double second;
};

extern "C" __global__ void scalars(double *seen, int a, unsigned b, long long c,
                                   unsigned long long d, float e, double f, bool g, signed char h,
                                   unsigned short i, int wide, unsigned char narrow, pair j,
                                   const int *null) {
    const double all[] = {double(a),
                          double(b),
                          double(c),
                          double(d),
                          e,
                          f,
                          double(g),
                          double(h),
                          double(i),
                          double(wide),
                          double(narrow),
                          double(j.first),
                          j.second,
                          double(!null)};
    for (int k = 0; k < 14; k++) seen[k] = all[k];
}

extern "C" __global__ void dimensions(unsigned *seen) {
    unsigned shared_bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared_bytes));
    const unsigned all[] = {gridDim.x,  gridDim.y,  gridDim.z,   blockDim.x,
                            blockDim.y, blockDim.z, shared_bytes};
    if (blockIdx.x + blockIdx.y + blockIdx.z + threadIdx.x + threadIdx.y + threadIdx.z != 0) return;
    for (int k = 0; k < 7; k++) seen[k] = all[k];
}
