#define KERNEL(n)                       \
    __global__ void put_##n(int *out) { \
        *out = n;                       \
    }
#define TEN(n)                                                                                 \
    KERNEL(n##0)                                                                               \
    KERNEL(n##1) KERNEL(n##2) KERNEL(n##3) KERNEL(n##4) KERNEL(n##5) KERNEL(n##6) KERNEL(n##7) \
        KERNEL(n##8) KERNEL(n##9)

TEN(1)
TEN(2)
TEN(3)
