/* A whole program under -fno-exceptions. */
#include <cstdio>

#include <gpurt.hpp>

static gpurt_status run(float (&values)[2]) {
    gpurt::client client;
    gpurt::stream stream;
    gpurt::kernel scale;
    gpurt::graph graph;
    gpurt_kernel_desc desc = {};
    desc.struct_size = sizeof desc;
    desc.source = "__global__ void scale(float *x, float by) { x[threadIdx.x] *= by; }";
    desc.name = "scale";
    gpurt_status status = gpurt_client_create(nullptr, client.put());
    if (status == GPURT_OK) status = gpurt_stream_create(client, nullptr, stream.put());
    if (status == GPURT_OK) status = gpurt_kernel_create(client, &desc, scale.put());
    if (status != GPURT_OK) return status;

    const gpurt::buffer x = gpurt::upload(stream, values);
    const gpurt::scoped_stream current(stream, std::nothrow);
    gpurt::scoped_capture capture(stream, std::nothrow);
    gpurt::launch(gpurt_current_stream(client), scale, gpurt_launch_1d(2, 2), gpurt::inout(x), 3.F);
    if ((status = capture.end(graph)) != GPURT_OK) return status;
    gpurt_graph_launch(stream, graph);
    gpurt_graph_launch(stream, graph);
    return gpurt_read(stream, x, values, sizeof values);
}

int main() {
    float values[] = {1, 2};
    if (run(values) != GPURT_OK) std::puts(gpurt_error_message());
    return values[0] == 9 && values[1] == 18 ? 0 : 1;
}
