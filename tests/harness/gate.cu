__global__ void wait_until_open(const volatile int *open) {
    while (*open == 0) __nanosleep(100000);
}
