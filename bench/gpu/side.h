/* One way to drive GPU 0: through gpurt, or by the bare driver calls that do the same work. */
#ifndef GPURT_BENCH_SIDE_H
#define GPURT_BENCH_SIDE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The exit status when there is no GPU. */
enum { EXIT_NO_GPU = 77 };

/* A launch is one block of THREADS, and adds A * X + Y to each of as many sums. */
enum { THREADS = 32, A = 3, X = 5, Y = 7 };

extern const char accumulate_ptx[];

/* All work goes to one stream. On any error these print it and exit. */
typedef struct side {
    const char *name;
    void (*open)(void);
    void (*close)(void);
    void (*wait)(void);

    void (*launch)(void);
    /* Replaces the graph with a chain of this many launches. */
    void (*record)(unsigned launches);
    void (*replay)(void);
    /* Waits, copies the sums out and sets them to 0. */
    void (*take_sums)(uint32_t sums[THREADS]);

    /* The two ends of the copies: a buffer on the GPU and one on the host, of one size. */
    void (*create_buffers)(size_t size, bool pinned);
    void (*destroy_buffers)(void);
    /* Frees the GPU's buffer and allocates another. */
    void (*reallocate)(void);
    /* The host's buffer may be touched only between these. */
    void *(*map)(void);
    void (*unmap)(void);
    /* Each returns when the bytes have arrived. */
    void (*upload)(void);
    void (*download)(void);
} side;

extern const side gpurt_side, driver_side;

/* These two need driver_side to be open. */
const char *driver_device_name(void);
bool driver_is_the_double(void);

#endif
