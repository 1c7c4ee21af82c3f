/* State spaces, parameters, vector accesses and atomics. */
#include <string.h>

#include "data.h"
#include "memory_types.h"

#define KERNEL(name) kernel_in(f, "memory.cu", name)

DEVICE_TEST(each_thread_keeps_its_own_local_array_across_a_barrier) {
    gpurt_handle values = buffer_of(f, 1223, 999100, 7, 0, 2147483647, 56565);
    run_blocks(f, KERNEL("most_common_digit"), 2, 3, gpurt_inout(values));
    assert_reads(f->reader, values, 2, 9, 7, 0, 4, 5);
}

DEVICE_TEST(constant_memory_holds_its_initial_numbers_and_pointers) {
    gpurt_handle out = buffer_filled(f, 6, 0);
    run_blocks(f, KERNEL("read_constants"), 1, 6, gpurt_out(out));
    assert_reads(f->reader, out, 201, 304, 506, 701, 1104, -1294);
}

DEVICE_TEST(a_device_variable_keeps_its_value_between_launches) {
    gpurt_handle out = buffer_of(f, 0);
    for (int count = 101; count <= 103; count++) {
        run_blocks(f, KERNEL("count_launch"), 1, 1, gpurt_out(out));
        assert_reads(f->reader, out, count);
    }
}

DEVICE_TEST(a_generic_pointer_reaches_global_shared_and_local_memory) {
    gpurt_handle values = buffer_of(f, 1, 1, 1);
    run_blocks(f, KERNEL("use_generic_pointers"), 1, 3, gpurt_inout(values));
    assert_reads(f->reader, values, 1112, 2211, 4121);
}

DEVICE_TEST(dynamic_shared_memory_may_pass_48_kib_and_lies_beside_the_static) {
    enum { COUNT = 15000 };
    const int32_t *in = random_ints(f, COUNT, 1000000, 1);
    int32_t *expected = new_array(f, int32_t, COUNT);
    for (int i = 0; i < COUNT; i++) expected[i] = in[COUNT - 1 - i] + i % 3;
    gpurt_handle values = upload(f, in, COUNT);
    gpurt_launch_desc desc = gpurt_launch_1d(256, 256);
    desc.shared_bytes = values.size;
    run_grid(f, KERNEL("reverse_through_shared"), desc, gpurt_inout(values), gpurt_i32(COUNT));
    assert_holds(f, values, expected);
}

DEVICE_TEST(structs_and_narrow_values_pass_to_kernels_and_through_calls) {
    const polynomial p = {.degree = 3, .scale = 0.5, .coefficients = {9, -4, 3, 2}, .offset = 200};
    const signed char first_x = -3;
    const bool negate = true;
    const short step = -2;
    double expected[5];
    for (int t = 0; t < 5; t++) {
        double x = first_x + step * t;
        expected[t] = 200 - (6 * x * x + 6 * x - 4) / 2;
    }
    gpurt_handle out = output_like(f, expected, 5);
    run_blocks(f, KERNEL("evaluate_slope"), 1, 5, gpurt_out(out),
               gpurt_bytes(&first_x, sizeof first_x), gpurt_bytes(&p, sizeof p),
               gpurt_bytes(&negate, sizeof negate), gpurt_bytes(&step, sizeof step));
    assert_holds(f, out, expected);
}

DEVICE_TEST(a_pointer_inside_a_struct_reaches_an_indirect_buffer) {
    gpurt_handle data = buffer_of(f, 1, 2, 3, 4, 5, 6, 7), out = buffer_filled(f, 3, 0);
    void *address = NULL;
    assert_ok(gpurt_address(data, &address));
    strided_view view = {address, 3};
    gpurt_arg reached = gpurt_in(data);
    gpurt_launch_desc desc = gpurt_launch_1d(3, 3);
    desc.indirect = &reached;
    desc.indirect_count = 1;
    run_grid(f, KERNEL("gather"), desc, gpurt_out(out), gpurt_bytes(&view, sizeof view));
    assert_reads(f->reader, out, 1, 4, 7);
}

static void check_vectors(fixture *f, const char *name, size_t part_size, size_t parts) {
    size_t count = 32 * parts, size = count * part_size;
    const char *in = (const char *)random_ints(f, size / sizeof(int32_t), INT32_MAX, parts);
    char *expected = scratch(f, size);
    for (size_t i = 0; i < count; i++)
        memcpy(expected + i * part_size, in + (i ^ (parts - 1)) * part_size, part_size);
    gpurt_handle out = junk_buffer(f, size);
    run_blocks(f, KERNEL(name), 1, 32, gpurt_out(out), gpurt_in(buffer_from(f, in, size)));
    assert_holds(f, out, expected);
}

DEVICE_TEST(vector_loads_and_stores_keep_every_bit_of_every_part) {
    check_vectors(f, "reverse_float4", sizeof(float), 4);
    check_vectors(f, "reverse_double2", sizeof(double), 2);
    check_vectors(f, "reverse_short4", sizeof(short), 4);
    check_vectors(f, "reverse_char4", sizeof(char), 4);
}

/* The values are small enough for the floating-point sums to be exact in any order. */
static void accumulate(atomic_totals *totals, int value) {
    if (value * (1LL << 32) < totals->least) totals->least = value * (1LL << 32);
    totals->wide_sum += (unsigned)value;
    totals->double_sum += value * 0.25;
    totals->float_sum += (float)value;
    if ((float)value > totals->float_most) totals->float_most = (float)value;
    totals->sum += value;
    totals->difference -= value;
    if (value > totals->most) totals->most = value;
    totals->bits_and &= value | 0x5a5;
    totals->bits_or |= value & 0x5a5;
    totals->bits_xor ^= value;
    totals->wrapped_up = (totals->wrapped_up + 1) % 97;
    totals->wrapped_down = (totals->wrapped_down + 96) % 97;
}

DEVICE_TEST(atomics_of_every_kind_lose_no_update_across_blocks) {
    enum { BLOCKS = 100, THREADS = 90, COUNT = BLOCKS * THREADS };
    const int32_t *in = random_ints(f, COUNT, 1500, 2);
    atomic_totals expected = {.bits_and = -1};
    gpurt_handle totals = upload(f, &expected, 1);
    run_blocks(f, KERNEL("accumulate"), BLOCKS, THREADS, gpurt_inout(totals),
               gpurt_in(upload(f, in, COUNT)));
    for (int i = 0; i < COUNT; i++) accumulate(&expected, in[i]);
    assert_holds(f, totals, &expected);
}

DEVICE_TEST(a_spin_lock_works_within_a_warp_and_across_blocks) {
    gpurt_handle count = buffer_of(f, 0), lock = buffer_of(f, 0);
    run_blocks(f, KERNEL("count_under_lock"), 6, 40, gpurt_inout(count), gpurt_inout(lock));
    assert_reads(f->reader, count, 6 * 40);
    assert_reads(f->reader, lock, 0);
}

DEVICE_TEST(the_last_block_sees_what_the_others_wrote_before_their_fence) {
    enum { BLOCKS = 50, THREADS = 64, COUNT = BLOCKS * THREADS };
    const int32_t *in = random_ints(f, COUNT, 100000, 3);
    int32_t expected = 0;
    for (int i = 0; i < COUNT; i++) expected += in[i];
    gpurt_handle total = output_like(f, in, 1), partial = output_like(f, in, BLOCKS);
    run_blocks(f, KERNEL("sum_in_one_pass"), BLOCKS, THREADS, gpurt_out(total),
               gpurt_overwrite(partial), gpurt_inout(buffer_of(f, 0)),
               gpurt_in(upload(f, in, COUNT)));
    assert_reads(f->reader, total, expected);
}
