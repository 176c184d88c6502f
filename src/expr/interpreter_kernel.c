#include "expr/compiler.h"

#include "kernels/logarithm.h"

INLINE Vec vec_sin(Vec x) {
    Vec sine, cosine;
    vec_sincos(x, &sine, &cosine);
    return sine;
}

INLINE Vec vec_cos(Vec x) {
    Vec sine, cosine;
    vec_sincos(x, &sine, &cosine);
    return cosine;
}

INLINE Vec vec_cosh(Vec x) {
    Vec half = 0.5 * vec_exp(vec_abs(x));
    return half + 0.25 / half;
}

static void run_scalar_operation(const Instruction *instruction, int lane_count) {
    const Operation *operation = instruction->operation;
    for (int lane = 0; lane < lane_count; lane++)
        instruction->result->lanes[lane] =
            instruction->b ? operation->binary(instruction->a->lanes[lane], instruction->b->lanes[lane])
                           : operation->unary(instruction->a->lanes[lane]);
}

#define ASSIGN_VECTORS(value)                                                                                \
    UNROLLED                                                                                                 \
    for (int v = 0; v < vector_count; v++)                                                                   \
    result[v] = (value)

#define VECTOR_CASE(op, value)                                                                               \
    case op:                                                                                                 \
        ASSIGN_VECTORS(value);                                                                               \
        break

INLINE void run_on_vectors(const Instruction *instructions, size_t count, int vector_count) {
    for (const Instruction *instruction = instructions; count-- > 0; instruction++) {
        Vec *result = VEC(instruction->result);
        const Vec *a = VEC(instruction->a), *b = VEC(instruction->b), *c = VEC(instruction->c);
        // Conditional branches are predicted better than a jump table, and most instructions are products.
        if (__builtin_expect(instruction->op == OP_MULTIPLY, true)) {
            ASSIGN_VECTORS(a[v] * b[v]);
            continue;
        }
        if (__builtin_expect(instruction->op == OP_MULTIPLY_ADD, true)) {
            ASSIGN_VECTORS(a[v] * b[v] + c[v]);
            continue;
        }
        if (__builtin_expect(instruction->op == OP_ADD, true)) {
            ASSIGN_VECTORS(a[v] + b[v]);
            continue;
        }
        switch (instruction->op) {
            VECTOR_CASE(OP_RECIPROCAL, 1 / a[v]);
            VECTOR_CASE(OP_SQRT, vec_sqrt(a[v]));
            VECTOR_CASE(OP_EXP, vec_exp(a[v]));
            VECTOR_CASE(OP_LOG, vec_log(a[v]));
            VECTOR_CASE(OP_SIN, vec_sin(a[v]));
            VECTOR_CASE(OP_COS, vec_cos(a[v]));
            VECTOR_CASE(OP_SINH, vec_tanh(a[v]) * vec_cosh(a[v]));
            VECTOR_CASE(OP_COSH, vec_cosh(a[v]));
            VECTOR_CASE(OP_TANH, vec_tanh(a[v]));
            VECTOR_CASE(OP_ABS, vec_abs(a[v]));
        default:
            run_scalar_operation(instruction, vector_count * LANE_COUNT);
        }
    }
}

static void interpreter_run_instructions(const Instruction *instructions, size_t count) {
    run_on_vectors(instructions, count, VECTORS_PER_ROW);
}

static void interpreter_run_on_first_vector(const Instruction *instructions, size_t count) {
    run_on_vectors(instructions, count, 1);
}

const InterpreterKernel PER_BACKEND(interpreter_kernel) = {
    .run_instructions = interpreter_run_instructions, .run_on_first_vector = interpreter_run_on_first_vector};
