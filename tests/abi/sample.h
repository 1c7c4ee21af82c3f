/* A small API with one of each thing that gpurt's has, for test_c_checker.py to change. */
#include <stddef.h>
#include <stdint.h>

#define GPURT_FOREVER UINT32_MAX
#define GPURT_HELPER : int
#undef GPURT_HELPER

typedef enum gpurt_status { GPURT_OK = 0, GPURT_BAD = 1 } gpurt_status;
typedef enum gpurt_unreached { GPURT_KIND = 5 } gpurt_unreached;
enum { GPURT_FLAG = 1 };

typedef struct gpurt_private gpurt_private;

typedef struct gpurt_fixed {
    uint16_t kind;
    union {
        int32_t i32;
        double f64;
    } as;
} gpurt_fixed;

typedef struct gpurt_call {
    size_t struct_size;
    int32_t left, right;
} gpurt_call;

typedef struct gpurt_desc {
    size_t struct_size;
    void (*run)(gpurt_call *call);
    uint32_t first, second;
    uint32_t third;
    uint32_t reserved;
    uint8_t uuid[16];
} gpurt_desc;

gpurt_status gpurt_make(const gpurt_desc *desc, gpurt_fixed value);
void gpurt_use(gpurt_private *object, size_t count);
void gpurt_move(int to, int from);

static inline int gpurt_twice(int value) {
    return 2 * value;
}
