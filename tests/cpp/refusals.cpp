/* What must compile and, with REFUSALS, what must not. headers.sh reads the comments. */
#include <functional>
#include <string_view>

#include <gpurt.hpp>

struct plain {
    float values[3];
};
enum small : char { SMALL };
enum usual { USUAL };

template <class... Args> static void pass(const Args &...args) {
    gpurt::launch(nullptr, nullptr, gpurt::shape({1, 1, 1}, {1, 1, 1}), args...);
}

void use(const gpurt::stream &stream, const gpurt::buffer &buffer, std::vector<float> &values) {
    pass(1, 1U, 1L, 1UL, 1LL, 1ULL, 1.0F, 1.0, 'a', L'a', true, short{1}, SMALL, USUAL, nullptr);
    pass(plain{}, std::array<int, 2>{}, gpurt::in(buffer), gpurt_i32(1));
    gpurt::read(stream, buffer, values);
    values = gpurt::read<float>(stream, buffer);
#ifdef REFUSALS
    const int array[] = {1};
    pass(values.data());           // cannot follow a host pointer
    pass(array);                   // cannot follow a host pointer
    pass("text");                  // cannot follow a host pointer
    pass(values.begin());          // cannot follow a host pointer
    pass(std::string_view());      // cannot follow a host pointer
    pass(std::ref(values));        // cannot follow a host pointer
    pass(buffer);                  // say what the kernel does to a buffer
    pass(buffer.get());            // say what the kernel does to a buffer
    pass(1.0L);                    // no long double
    pass(std::function<void()>()); // trivially copyable
    gpurt::write(stream, buffer, std::vector<std::string>()); // trivially copyable
    gpurt_stream_destroy(stream);                             // deleted
    gpurt_stream_sync(gpurt::make_stream(nullptr));           // deleted
#endif
}
