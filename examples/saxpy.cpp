/* gpurt.hpp: capture y += a * x, replay it, and see a mistake come out at the read. */
#include <iostream>

#include <gpurt.hpp>

static const char source[] = R"(
__global__ void saxpy(float *y, const float *x, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
})";

int main() try {
    const int n = 1000;
    gpurt::client client = gpurt::make_client();
    gpurt::stream stream = gpurt::make_stream(client);
    gpurt::kernel saxpy = gpurt::make_kernel(client, source, "saxpy");
    gpurt::buffer x = gpurt::upload(stream, std::vector<float>(n, 1));
    gpurt::buffer y = gpurt::upload(stream, std::vector<float>(n, 0));

    gpurt::scoped_capture capture(stream);
    gpurt::launch(stream, saxpy, gpurt_launch_1d(n, 256), gpurt::inout(y), gpurt::in(x), 2.0F, n);
    gpurt::graph step = capture.end();
    for (int i = 0; i < 3; i++) gpurt_graph_launch(stream, step);
    const std::vector<float> result = gpurt::read<float>(stream, y);
    std::cout << "y[0] is " << result[0] << '\n';

    /* 2.0 is a double. The launch is refused, and y carries the reason. */
    gpurt::launch(stream, saxpy, gpurt_launch_1d(n, 256), gpurt::inout(y), gpurt::in(x), 2.0, n);
    try {
        std::cout << gpurt::read<float>(stream, y)[0] << '\n';
    } catch (const gpurt::error &error) {
        std::cout << error.what() << '\n';
        return result == std::vector<float>(n, 6) ? 0 : 1;
    }
    return 1;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
