/* The CPU device of the OpenCL platform that $OCL_ICD_VENDORS names, on an in-order queue. The
 * arguments are set once and no launch asks for an event, which is OpenCL at its cheapest. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <err.h>
#include <stdlib.h>

#include "peer.h"

extern const char kernels_source[];

static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_uint arg_count;
static cl_mem result;
static void *output;
static size_t result_size, global_size[2], local_size[2];

static void must(cl_int status, const char *step) {
    if (status != CL_SUCCESS) errx(EXIT_FAILURE, "%s: OpenCL error %d", step, status);
}

static void open_device(void) {
    cl_platform_id platform;
    cl_device_id device;
    cl_int status;
    must(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    must(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL), "finding a CPU device");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    must(status, "making a context");
    queue = clCreateCommandQueue(context, device, 0, &status);
    must(status, "making a queue");
}

static void compile(const job *work) {
    const char *source = kernels_source;
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    must(status, "making a program");
    must(clBuildProgram(program, 0, NULL, work->option, NULL, NULL), "compiling");
    kernel = clCreateKernel(program, work->kernel, &status);
    must(status, "finding the kernel");
}

static void add_arg(const void *value, size_t size) {
    must(clSetKernelArg(kernel, arg_count++, size, value), "setting an argument");
}

/* The kernel works in the job's own memory, for its huge pages. */
static cl_mem add_buffer(void *data, size_t size, cl_mem_flags access) {
    cl_int status;
    cl_mem buffer = clCreateBuffer(context, access | CL_MEM_USE_HOST_PTR, size, data, &status);
    must(status, "making a buffer");
    add_arg(&buffer, sizeof buffer);
    return buffer;
}

static void prepare(const job *work) {
    open_device();
    compile(work);
    for (int axis = 0; axis < 2; axis++) {
        local_size[axis] = work->block[axis];
        global_size[axis] = local_size[axis] * work->grid[axis];
    }
    for (size_t i = 0; i < work->input_count; i++)
        add_buffer(work->inputs[i], work->input_sizes[i], CL_MEM_READ_ONLY);
    result_size = work->output_size;
    output = work->output;
    result = add_buffer(output, result_size, CL_MEM_READ_WRITE);
    add_arg(&work->n, sizeof work->n);
    if (work->factor != 0) add_arg(&work->factor, sizeof work->factor);
}

static void launch(unsigned count) {
    for (unsigned i = 0; i < count; i++)
        must(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global_size, local_size, 0, NULL, NULL),
             "launching");
}

static void wait_for_all(void) {
    must(clFinish(queue), "waiting");
}

static void read_output(void) {
    must(clEnqueueReadBuffer(queue, result, CL_TRUE, 0, result_size, output, 0, NULL, NULL),
         "reading");
}

int main(int argc, char **argv) {
    return peer_serve(&(peer){prepare, launch, wait_for_all, read_output},
                      argc == 2 ? argv[1] : "");
}
