// Does not compile, on purpose.
__global__ void broken(int *out) {
    *out = no_such_value;
}
