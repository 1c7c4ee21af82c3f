// Every check is made by the compiler.
static_assert(sizeof(int8_t) == 1 && sizeof(uint16_t) == 2 && sizeof(std::uint32_t) == 4, "");
static_assert(sizeof(int64_t) == 8 && sizeof(uintptr_t) == sizeof(void *), "");
static_assert(INT8_MIN == -128 && INT16_MAX == 32767 && UINT32_MAX == ~0u, "");
static_assert(INT64_MIN == -INT64_MAX - 1 && UINT64_MAX == ~0ull && SIZE_MAX == ~size_t(0), "");
static_assert(INT_MAX == int(~0u >> 1) && LONG_MAX == long(~0ul >> 1) && CHAR_BIT == 8, "");
static_assert(CHAR_MIN == (char(-1) < 0 ? -128 : 0) && UINT64_C(1) << 63 > 0, "");

static_assert(FLT_MAX == 0x1.fffffep127f && FLT_MIN == 0x1p-126f && FLT_EPSILON == 0x1p-23f, "");
static_assert(DBL_MAX == 0x1.fffffffffffffp1023 && DBL_MIN == 0x1p-1022, "");
static_assert(DBL_EPSILON == 0x1p-52 && FLT_TRUE_MIN == 0x1p-149f && DBL_TRUE_MIN == 0x1p-1074, "");
static_assert(INFINITY > FLT_MAX && HUGE_VAL > DBL_MAX && HUGE_VALF > FLT_MAX && NAN != NAN, "");
static_assert(M_PI == 0x1.921fb54442d18p1 && M_SQRT2 == 0x1.6a09e667f3bcdp0, "");
static_assert(M_E == 0x1.5bf0a8b145769p1 && M_LN2 == 0x1.62e42fefa39efp-1, "");

static_assert(sizeof(CUtensorMap) == 128 && CUDA_VERSION >= 12000, "");

struct padded {
    char tag;
    double value;
};

__global__ void habitual(double *out, float x, uint n) {
    static_assert(sizeof(std::sqrt(x)) == 4 && sizeof(std::sqrt(n)) == 8, "");
    static_assert(sizeof(std::fmax(x, x)) == 4 && sizeof(std::fmax(x, 0.0)) == 8, "");
    assert(n > offsetof(padded, value));
    std::printf("%" PRIu64 "\n", uint64_t(n));
    std::memset(out, 0, sizeof *out);
    *out += std::isnan(x) ? -INFINITY : std::pow(x, 2.0) + sqrt(n) + std::abs(x) + expf(x);
}
