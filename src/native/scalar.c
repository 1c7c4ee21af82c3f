#include "native/scalar.h"

#include <inttypes.h>
#include <stdlib.h>

#include "native/registers.h"

enum { UNWIELDY_ACCESSES = 500 };

typedef struct writer {
    text_buffer *out;
    uint32_t window_count;
    bool grows_stack;

    const program_function *function;
    const register_use *uses;
    uint32_t instruction;
    text_buffer resumes; /* The cases of the switch that goes on from a suspension. */
    uint32_t resume_count;
} writer;

typedef struct c_type {
    char letter; /* u, s or f, as in u32. */
    uint32_t bits;
} c_type;

static c_type stored_type(ptx_type type) {
    if (type.kind == PTX_PREDICATE) return (c_type){'u', 8};
    if (type.kind == PTX_FLOAT && type.bits >= 32 && type.lanes == 1)
        return (c_type){'f', type.bits};
    return (c_type){'u', (uint32_t)type.bits * type.lanes};
}

static c_type operand_type(ptx_type type) {
    return type.kind == PTX_SIGNED ? (c_type){'s', type.bits} : stored_type(type);
}

/* Opens the parentheses that reinterpret one type as another, cutting or extending it. Returns
 * the text that closes them. */
static const char *open_cast(writer *w, c_type to, c_type from) {
    if (to.letter == 'f' && from.letter == 'f' && to.bits == from.bits) return "";
    text_printf(w->out, to.letter == 'f' ? "as_%c%u(" : "(%c%u)(", to.letter, to.bits);
    if (from.letter != 'f') return ")";
    text_printf(w->out, "bits_f%u(", from.bits);
    return "))";
}

static void write_register(writer *w, uint64_t reg) {
    text_printf(w->out, "%sr%" PRIu64, w->uses[reg].outlasts ? "kept->" : "", reg);
}

static void write_value(writer *w, const value *value) {
    c_type type = operand_type(value->type);
    const char *closing = ")";
    if (value->type.kind == PTX_PREDICATE) text_add(w->out, value->negated ? "!" : "!!");
    switch (value->kind) {
    case VALUE_REGISTER:
        closing = open_cast(w, type, stored_type(w->function->registers[value->number]));
        write_register(w, value->number);
        break;
    case VALUE_FORMULA:
        text_printf(w->out, "(%c%u)(%s", type.letter, type.bits, value->formula);
        break;
    case VALUE_MEMORY:
        closing = open_cast(w, type, (c_type){'u', type.bits});
        text_add(w->out, "old");
        break;
    default:
        closing = open_cast(w, type, (c_type){'u', 64});
        text_printf(w->out, "%#" PRIx64 "u", value->number);
    }
    text_add(w->out, closing);
}

static void declare_inputs(writer *w, const op *op, uint32_t first, uint32_t end) {
    for (uint32_t i = first; i < end; i++) {
        c_type type = operand_type(op->inputs[i].type);
        text_printf(w->out, "%c%u %c = ", type.letter, MAX(type.bits, 32), 'a' + i);
        write_value(w, &op->inputs[i]);
        text_add(w->out, "; ");
    }
}

static void assign(writer *w, const value *output, const char *formula, bool is_computed) {
    if (output->kind != VALUE_REGISTER) return;
    c_type type = operand_type(output->type);
    write_register(w, output->number);
    text_add(w->out, " = ");
    const char *closing = open_cast(w, stored_type(w->function->registers[output->number]), type);
    if (output->type.kind == PTX_PREDICATE) {
        text_add(w->out, "!!");
    } else if (is_computed && type.letter == 'f' && type.bits == 32 &&
               w->uses[output->number].read_as_bits) {
        text_add(w->out, "canonical");
    } else {
        text_printf(w->out, "(%c%u)", type.letter, type.bits);
    }
    text_printf(w->out, "(%s)%s; ", formula, closing);
}

static void assign_outputs(writer *w, const op *op) {
    for (uint32_t i = 0; i < op->output_count; i++) {
        assign(w, &op->outputs[i], op->outputs[i].formula, op->kind == OP_COMPUTE);
    }
}

/* Declares `p`, the checked place of the operation's bytes. */
static void write_place(writer *w, const op *op, uint32_t effects) {
    const address *at = &op->at;
    if (at->kind != ADDRESS_CHECKED) {
        text_printf(w->out, "u8 *p = %s + %" PRIu64 "u; ",
                    at->kind == ADDRESS_PARAMS ? "(u8 *)params" : "frame", at->offset);
        return;
    }
    bool is_offset = !has_window(at->space);
    text_add(w->out, is_offset ? "u64 at = (u32)(" : "u64 at = (u64)(");
    write_value(w, &at->base);
    text_printf(w->out, " + %#" PRIx64 "ul); ", at->offset);
    native_site site = {.instruction = w->instruction,
                        .window = is_offset ? 0 : w->window_count++,
                        .size_log2 = (uint32_t)__builtin_ctz(op->size),
                        .effects = effects,
                        .space = at->space};
    text_printf(w->out, "u8 *p = REACH_%s(at, %u, %#" PRIx64 "u",
                !is_offset                ? "GLOBAL"
                : at->space == PTX_SHARED ? "SHARED"
                                          : "LOCAL",
                (uint32_t)site.size_log2, site.packed);
    if (!is_offset) text_printf(w->out, ", %u", (uint32_t)site.window);
    text_add(w->out, "); ");
}

/* Declares `parts`. An ordered access goes through `copy`, so that it is a single one. */
static void declare_parts(writer *w, const op *op, uint32_t count) {
    uint32_t bits = op->size * 8;
    if (op->ordered) text_printf(w->out, "whole%u copy; ", bits);
    text_printf(w->out, "m%u *parts = (void *)%s; ", bits / count, op->ordered ? "&copy" : "p");
}

static void write_load(writer *w, const op *op) {
    write_place(w, op, NATIVE_READS);
    declare_parts(w, op, op->output_count);
    if (op->ordered) text_add(w->out, "LOAD_WHOLE(copy, p); ");
    for (uint32_t i = 0; i < op->output_count; i++) {
        char part[] = "parts[?]";
        part[6] = (char)('0' + i);
        assign(w, &op->outputs[i], part, false);
    }
}

static void write_store(writer *w, const op *op) {
    write_place(w, op, NATIVE_WRITES);
    declare_parts(w, op, op->input_count);
    for (uint32_t i = 0; i < op->input_count; i++) {
        text_printf(w->out, "parts[%u] = ", i);
        write_value(w, &op->inputs[i]);
        text_add(w->out, "; ");
    }
    if (op->ordered) text_add(w->out, "STORE_WHOLE(p, copy); ");
}

/* Declares the old value as `a`, and sets `new`. */
static void write_update(writer *w, const op *op) {
    c_type type = operand_type(op->inputs[0].type);
    declare_inputs(w, op, 0, 1);
    text_add(w->out, type.letter != 'f' ? "new = (("
                     : type.bits == 32  ? "new = bits_f32(canonical("
                                        : "new = bits_f64((");
    text_printf(w->out, "%s)); ", op->formula);
}

/* One host thread runs a whole block, so shared memory needs no atomics of the host's. */
static void write_atomic(writer *w, const op *op) {
    uint32_t bits = op->size * 8;
    write_place(w, op, NATIVE_READS | NATIVE_WRITES);
    declare_inputs(w, op, 1, op->input_count);
    text_printf(w->out, "u%u old, new, *word = (void *)p; bool in_shared = %s; ", bits,
                op->at.space == PTX_SHARED ? "true" : "at >> 32 == NATIVE_SHARED_BASE >> 32");
    if (op->at.space == PTX_SHARED) {
        text_add(w->out, "old = *word; { ");
        write_update(w, op);
        text_add(w->out, "} *word = new; ");
    } else if (op->builtin != NULL) {
        text_printf(w->out, "old = %s(word, b, __ATOMIC_SEQ_CST); ", op->builtin);
    } else {
        text_add(w->out, "old = __atomic_load_n(word, __ATOMIC_RELAXED); do { ");
        write_update(w, op);
        text_add(w->out, "} while (!EXCHANGED(word, old, new)); ");
    }
    declare_inputs(w, op, 0, 1);
    assign_outputs(w, op);
}

static void write_jump(writer *w, const op *op, uint32_t target) {
    if (op->may_spin && target <= w->instruction) {
        text_printf(w->out, "YIELD_AT_TIMES(%u); ", ++w->resume_count);
        text_printf(&w->resumes, "case %u: goto i%u;\n", w->resume_count, target);
    } else if (target <= w->instruction) {
        text_add(w->out, "END_IF_STOPPED(); ");
    }
    text_printf(w->out, "goto i%u; ", target);
}

static void write_branch(writer *w, const op *op) {
    if (op->input_count == 0) {
        write_jump(w, op, op->targets[0]);
        return;
    }
    declare_inputs(w, op, 0, 1);
    text_add(w->out, "switch (a) { ");
    for (uint32_t i = 0; i < op->target_count; i++) {
        text_printf(w->out, "case %u: ", i);
        write_jump(w, op, op->targets[i]);
    }
    text_add(w->out, "} ");
}

static void write_request(writer *w, const op *op) {
    if (op->request < NATIVE_TRAP) {
        text_printf(w->out, "return %d; ", op->request);
        return;
    }
    w->grows_stack |= op->request == NATIVE_CALL || op->request == NATIVE_ALLOCA;
    declare_inputs(w, op, 0, op->input_count);
    text_printf(w->out, "thread->instruction = %u; ", w->instruction);
    if (op->formula != NULL) {
        text_printf(w->out, "SET_OPERANDS(%s); ", op->formula);
    } else {
        for (uint32_t i = 0; i < op->input_count; i++) {
            text_printf(w->out, "thread->operands[%u] = %c; ", i, 'a' + i);
        }
    }
    if (op_suspends(op)) {
        uint32_t resume = ++w->resume_count;
        text_printf(w->out, "SUSPEND(%d, %u); } resume%u: { ", op->request, resume, resume);
        text_printf(&w->resumes, "case %u: goto resume%u;\n", resume, resume);
    } else {
        text_printf(w->out, "SERVE(%d); } { ", op->request);
    }
    if (op->output_count > 0)
        text_add(w->out, "u64 a = thread->results[0], b = thread->results[1]; ");
    assign_outputs(w, op);
}

static void write_op(writer *w, const op *op) {
    text_add(w->out, "{ ");
    switch (op->kind) {
    case OP_COMPUTE:
        declare_inputs(w, op, 0, op->input_count);
        assign_outputs(w, op);
        break;
    case OP_LOAD: write_load(w, op); break;
    case OP_STORE: write_store(w, op); break;
    case OP_ATOMIC: write_atomic(w, op); break;
    case OP_FENCE: text_add(w->out, "__atomic_thread_fence(__ATOMIC_SEQ_CST); "); break;
    case OP_MOVE:
        text_printf(w->out, "__builtin_memcpy(frame + %" PRIu64 ", frame + %u, %u); ",
                    op->at.offset, op->source, op->size);
        break;
    case OP_BRANCH: write_branch(w, op); break;
    case OP_REQUEST: write_request(w, op); break;
    }
    text_add(w->out, "} ");
}

static void write_body(writer *w) {
    const program_function *function = w->function;
    uint32_t next = 0;
    while (next < function->starts[0]) write_op(w, &function->ops[next++]);
    for (w->instruction = 0; w->instruction < function->source->body_size; w->instruction++) {
        const ptx_instruction *instruction = &function->source->body[w->instruction];
        if (instruction->is_target) text_printf(w->out, "i%u:; ", w->instruction);
        if (instruction->guard != PTX_NONE) {
            text_add(w->out, instruction->guard_negated ? "if (!" : "if (");
            write_register(w, instruction->guard);
            text_add(w->out, ") { ");
        }
        while (next < function->starts[w->instruction + 1]) write_op(w, &function->ops[next++]);
        text_add(w->out, instruction->guard != PTX_NONE ? "}\n" : "\n");
    }
}

/* Widest first, so that a struct of them has no holes. */
static void declare_registers(writer *w, bool outlasting) {
    for (uint32_t bits = 128; bits >= 8; bits /= 2) {
        for (uint32_t i = 0; i < w->function->register_count; i++) {
            c_type type = stored_type(w->function->registers[i]);
            if (type.bits != bits || w->uses[i].outlasts != outlasting) continue;
            text_printf(w->out, "%c%u r%u%s;\n", type.letter, bits, i, outlasting ? "" : " = 0");
        }
    }
}

static bool is_unwieldy(const program_function *function) {
    uint32_t accesses = 0;
    for (uint32_t i = 0; i < function->starts[function->source->body_size]; i++) {
        const op *op = &function->ops[i];
        accesses += op->size != 0 && op->at.kind == ADDRESS_CHECKED && has_window(op->at.space);
    }
    return accesses > UNWIELDY_ACCESSES;
}

static void write_function(writer *w, uint32_t kernel, const program_function *function) {
    register_use *uses = registers_analyse(function);
    if (uses == NULL) {
        w->out->failed = true;
        return;
    }
    w->function = function;
    w->uses = uses;
    w->resume_count = 0;
    text_printf(w->out, "struct kept_%u_%u {\n", kernel, function->index);
    declare_registers(w, true);
    text_printf(w->out, "};\n%sFUNCTION(%u_%u) {\nBEGIN(%u_%u);\n",
                is_unwieldy(function) ? "UNWIELDY " : "", kernel, function->index, kernel,
                function->index);
    declare_registers(w, false);
    if (function_suspends(function))
        text_add(w->out, "if (thread->now.resume != 0) goto resume;\n");
    write_body(w);
    text_add(w->out, "resume: switch (thread->now.resume) {\n");
    if (w->resumes.data != NULL) text_add(w->out, w->resumes.data);
    text_add(w->out, "}\n__builtin_unreachable();\n}\n");
    w->out->failed |= w->resumes.failed;
    text_discard(&w->resumes);
    free(uses);
}

void scalar_write(const program *program, uint32_t number, text_buffer *out) {
    writer w = {.out = out};
    const program_function *functions = program->functions;
    for (uint32_t i = 0; i < program->function_count; i++)
        write_function(&w, number, &functions[i]);
    text_printf(out, "static const native_function functions_%u[] = {\n", number);
    for (const program_function *at = functions; at < functions + program->function_count; at++) {
        text_printf(out, "{run_%u_%u, %u, sizeof(struct kept_%u_%u), %u, %u, %u},\n", number,
                    at->index, at->index, number, at->index, at->slot_bytes, at->local_bytes,
                    at->local_align);
    }
    text_printf(out,
                "};\nstatic const native_code kernel_%u = {functions_%u, %u, %u, %u, %u, %u, %u, "
                "%d, %d};\n",
                number, number, program->function_count, w.window_count, program->param_bytes,
                program->shared_bytes, program->reserved_bytes, program->declared_local_bytes,
                function_suspends(functions), w.grows_stack);
}
