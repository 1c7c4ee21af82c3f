/* What must compile and, with REFUSALS, what must not. headers.sh reads the comments. */
#include <functional>
#include <string_view>

#include <gpurt.hpp>

struct plain {
    float values[3];
};
enum small : char { SMALL };
enum usual { USUAL };

/* Braces take an integer only for an enum with a fixed type, which can hold any. */
static_assert(gpurt_status{1000} > GPURT_ERROR_INTERNAL);

template <class... Args> static void pass(const Args &...args) {
    gpurt::launch(nullptr, nullptr, gpurt::shape({1, 1, 1}, {1, 1, 1}), args...);
}

void use(const gpurt::stream &stream, const gpurt::buffer &buffer, std::vector<float> &values) {
    pass(1, 1U, 1L, 1UL, 1LL, 1ULL, 1.0F, 1.0, 'a', L'a', true, short{1}, SMALL, USUAL, nullptr);
    pass(plain{}, std::array<int, 2>{}, gpurt::in(buffer), gpurt_i32(1));
    gpurt::read(stream, buffer, values);
    values = gpurt::read<float>(stream, buffer);
    const float matrix[2][2] = {};
    gpurt::buffer other = gpurt::upload(stream, matrix);
    gpurt::write(stream, other, std::vector<const float *>());
    gpurt::write(stream, other, std::vector<std::array<int, 2>>());
    gpurt::write(stream, other, std::initializer_list<plain>());
    other.reset({});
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
    gpurt::write(stream, buffer, std::vector<std::string>());      // trivially copyable
    gpurt::write(stream, buffer, std::vector<std::string_view>()); // point to the host
    gpurt::write(stream, buffer, std::vector<gpurt_handle>());     // cannot follow a handle
    gpurt::write(stream, buffer, std::vector<bool>());             // no matching function
    other.reset(buffer);                                           // deleted
    gpurt_stream_destroy(stream);                                  // deleted
    gpurt_stream_sync(gpurt::make_stream(nullptr));                // deleted
#endif
}
