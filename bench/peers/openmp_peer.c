/* saxpy in plain C, with no queue and no checks: the floor. */
#include "peer.h"

static const job *saxpy;

static void prepare(const job *work) {
    saxpy = work;
}

static void launch(unsigned count) {
    const float *x = saxpy->inputs[0], a = saxpy->factor;
    float *y = saxpy->output;
    int n = saxpy->n;
    for (unsigned repeat = 0; repeat < count; repeat++) {
#pragma omp parallel for simd firstprivate(x, y, a, n)
        for (int i = 0; i < n; i++) y[i] = a * x[i] + y[i];
    }
}

static void already_done(void) {}

int main(int argc, char **argv) {
    return peer_serve(&(peer){prepare, launch, already_done, already_done},
                      argc == 2 ? argv[1] : "");
}
