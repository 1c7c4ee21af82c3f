/* PTX that parses, but has no meaning or none here. */
#include "base/text.h"
#include "rig.h"

/* The kernel `bad` holds the instruction, and `good` stands beside it. */
static rig *open_with(const char *instruction) {
    text_buffer text = {0};
    text_printf(&text,
                PTX_HEADER ".extern .func vprintf(.param .b64 format);\n"
                           ".extern .func elsewhere();\n"
                           ".func takes_one(.reg .b32 x) { ret; }\n"
                           ".entry bad(.param .u64 a) {\n"
                           ".reg .pred p; .reg .b16 h; .reg .b32 r; .reg .b64 d; .shared .b32 s;\n"
                           "here: %s;\n"
                           "}\n"
                           ".entry good() { ret; }\n",
                instruction);
    assert_false(text.failed);
    rig *r = rig_open_ptx(text.data, NULL, false);
    text_discard(&text);
    return r;
}

typedef struct refusal {
    const char *instruction, *message;
} refusal;

static void assert_refused(const refusal *cases, size_t count, gpurt_status status) {
    for (const refusal *at = cases; at < cases + count; at++) {
        rig *r = open_with(at->instruction);
        gpurt_status loaded = rig_load(r, "bad");
        assert_contains(rig_message(r), at->message);
        assert_int_equal(loaded, status);
        rig_close(r);
    }
}

TEST(malformed_operands_are_a_compile_error_that_says_why) {
    static const refusal cases[] = {
        {"add.u32 r, r", "`add.u32` (PTX line 9) is malformed: it has 2 operands, but takes 3"},
        {"add.u32 r, r, r, r", "it has 4 operands, but takes 3"},
        {"add.u32 1, r, r", "does not go to a register"},
        {"add.u32 r, [d], r", "an input is not a register"},
        {"add.u32 r, !r, r", "only a predicate register can be negated"},
        {"add.u32 r, p, r", "mixes up a predicate and a number"},
        {"add.u64 d, d, r", "a register of 32 bits stands for an operand of 64"},
        {"add.u16 h, h, 1.5", "takes no float literal"},
        {"mov r, r", "lacks a type"},
        {"setp.u32 p, r, r", "takes a comparison"},
        {"ld.global.u32 r, d", "operand 2 is not an address"},
        {"ld.global.v4.u32 {r, r}, [d]", "takes a vector of 4"},
        {"ld.global.pred p, [d]", "moves 1 to 32 bytes"},
        {"ld.global.u32 r, [s]", "`s` is in another state space"},
        {"ld.param.u64 d, [a + 4]", "reaches outside `a`, which has 8 bytes"},
        {"ld.param.u32 r, [a + -4]", "reaches outside `a`"},
        {"st.param.u64 [a], d", "parameters are read-only"},
        {"atom.global.cas.b32 r, [d], r", "it has 3 operands, but takes 4"},
        {"cp.async.ca.shared.global [s], [d], 5", "copies 4, 8 or 16 bytes"},
        {"brx.idx r, r", "no list of labels"},
        {"call", "names no function"},
        {"call bad", "`bad` is a kernel"},
        {"call vprintf, (d)", "not the arguments of `vprintf`"},
        {"call takes_one, (a)", "`a` cannot be passed"},
        {"shfl.sync.b32 r, r, r, r, r", "takes one of the modifiers up down bfly idx"},
        {"bar.red.u32 r, 0, p", "takes .popc, .and or .or"},
    };
    assert_refused(cases, COUNT_OF(cases), GPURT_ERROR_COMPILE);
}

TEST(what_has_no_translation_is_unsupported_and_named) {
    static const refusal cases[] = {
        {"frobnicate.b32 r, r", "`frobnicate.b32` (PTX line 9) cannot run on the host device"},
        {"add.sideways.u32 r, r, r", "`add.sideways.u32`"},
        {"ld.global.sideways.u32 r, [d]", "no form with .sideways"},
        {"popc.f32 r, r", "no such instruction"},
        {"atom.global.xor.f32 r, [d], r", "no such atomic"},
        {"mov.u32 r, %pm0", "no register %pm0"},
        {"call elsewhere", "`elsewhere` is not defined"},
        {"shfl.up.b32 r, r, r, r", "only the form with .sync"},
    };
    assert_refused(cases, COUNT_OF(cases), GPURT_ERROR_UNSUPPORTED);
}

TEST(a_kernel_beyond_a_limit_is_refused) {
    static const refusal cases[] = {
        {".local .b8 big[600000]; st.local.u32 [big], r", "600000 bytes of local memory"},
        {".shared .b8 big[2000000]; st.shared.u32 [big], r", "2000000 bytes of shared memory"},
    };
    assert_refused(cases, COUNT_OF(cases), GPURT_ERROR_LIMIT);
}

TEST(a_kernel_without_a_translation_does_not_harm_its_siblings) {
    rig *r = open_with("frobnicate.b32 r, r");
    assert_int_equal(rig_run(r, "good", 0), GPURT_OK);
    assert_int_equal(rig_load(r, "bad"), GPURT_ERROR_UNSUPPORTED);
    assert_contains(rig_message(r), "frobnicate");
    rig_close(r);
}

TEST(what_only_running_can_show_to_be_wrong_is_a_fault) {
    static const refusal cases[] = {
        {"call takes_one", "`takes_one` with other arguments"},
        {"list: .branchtargets here; brx.idx 1, list", "entry 1, past the end of its table"},
        {"bar.sync 16", "there are barriers 0 to 15"},
        {"alloca.u64 d, 100000", "stack overflow"},
        {"stackrestore.u64 4096", "no stacksave"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig *r = open_with(cases[i].instruction);
        assert_int_equal(rig_run(r, "bad", 0), GPURT_ERROR_FAULT);
        assert_contains(rig_message(r), cases[i].message);
        assert_contains(rig_message(r), "at PTX line 9");
        rig_close(r);
    }
}
