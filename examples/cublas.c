/* A matrix product by cuBLAS, ordered and skipped like any launch of gpurt's own. */
#include <stdbool.h>

#include <cublas_v2.h>

#include "example.h"

enum { N = 64, EXIT_SKIPPED = 77 };

/* gpurt calls this with the GPU's context current, so the cuBLAS handle is made here too. */
static void run_sgemm(void *user, gpurt_external_call *call) {
    cublasHandle_t *blas = user;
    const float one = 1, zero = 0;
    cublasStatus_t status = *blas == NULL ? cublasCreate(blas) : CUBLAS_STATUS_SUCCESS;
    if (status == CUBLAS_STATUS_SUCCESS) status = cublasSetStream(*blas, call->native_stream);
    if (status == CUBLAS_STATUS_SUCCESS) {
        status = cublasSgemm(*blas, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, call->addresses[1], N,
                             call->addresses[2], N, &zero, call->addresses[0], N);
    }
    call->succeeded = status == CUBLAS_STATUS_SUCCESS;
    call->message = cublasGetStatusString(status);
}

static void queue_square(gpurt_stream *stream, cublasHandle_t *blas, gpurt_handle product,
                         gpurt_handle matrix) {
    gpurt_external_desc sgemm = {
        .struct_size = sizeof sgemm, .name = "cublasSgemm", .run = run_sgemm, .user = blas};
    gpurt_arg buffers[] = {gpurt_out(product), gpurt_in(matrix), gpurt_in(matrix)};
    gpurt_launch_external(stream, &sgemm, buffers, COUNT_OF(buffers));
}

/* The numbers are small and whole, so the sums are exact in any order. */
static bool is_square_of(float product[N][N], float matrix[N][N]) {
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < N; j++) {
            float sum = 0;
            for (int k = 0; k < N; k++) sum += matrix[i][k] * matrix[k][j];
            if (product[i][j] != sum) return false;
        }
    }
    return true;
}

static bool fail_then_multiply(gpurt_stream *stream, cublasHandle_t *blas) {
    static float values[N][N], result[N][N];
    for (int i = 0; i < N * N; i++) values[i / N][i % N] = (float)(i % 7 - 3);
    gpurt_handle matrix = labelled_buffer(stream, "matrix", sizeof values);
    gpurt_handle product = labelled_buffer(stream, "product", sizeof result);

    gpurt_taint(stream, matrix, "it has not been loaded yet");
    queue_square(stream, blas, product, matrix);
    if (gpurt_read(stream, product, result, sizeof result) != GPURT_TAINTED) return false;
    printf("cuBLAS was not called: %s\n", gpurt_error_message());

    gpurt_write(stream, matrix, values, sizeof values);
    queue_square(stream, blas, product, matrix);
    must(gpurt_read(stream, product, result, sizeof result));
    bool is_right = is_square_of(result, values);
    printf("with the matrix loaded, the product %s plain C\n",
           is_right ? "matches" : "DIFFERS from");
    return is_right;
}

int main(void) {
    gpurt_client_desc desc = {.struct_size = sizeof desc, .devices = "cuda:0"};
    gpurt_client *client = NULL;
    gpurt_status status = gpurt_client_create(&desc, &client);
    if (status == GPURT_ERROR_UNAVAILABLE) {
        printf("skipped, because cuBLAS needs a GPU: %s\n", gpurt_error_message());
        return EXIT_SKIPPED;
    }
    must(status);

    cublasHandle_t blas = NULL;
    bool is_right = fail_then_multiply(gpurt_default_stream(client, 0), &blas);
    if (blas != NULL) cublasDestroy(blas);
    gpurt_client_destroy(client);
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
