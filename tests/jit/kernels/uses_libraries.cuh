static_assert(std::is_same<int64_t, cuda::std::int64_t>::value, "");
static_assert(std::numeric_limits<float>::max() == FLT_MAX, "");

__global__ void libraries(float *out, __half h, __nv_bfloat16 b) {
    namespace cg = cooperative_groups;
    using Reduce = cub::BlockReduce<float, 64>;
    __shared__ Reduce::TempStorage storage;
    float x = __half2float(h) + cuda::std::sqrt(__bfloat162float(b));
#if __CUDACC_VER_MAJOR__ >= 13
    x += cuda::std::sqrt(2);
#endif
    x = cg::reduce(cg::tiled_partition<32>(cg::this_thread_block()), x, cg::plus<float>());
    *out = Reduce(storage).Sum(std::move(x));
}
