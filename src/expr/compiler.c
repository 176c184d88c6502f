#include "expr/compiler.h"

#include <string.h>

typedef struct {
    int use_count;     // It counts the instructions not yet emitted. An output never reaches 0.
    int fused_product; // It is the product node that is fused into this sum, or -1.
    Row *row;
} NodeUsage;

typedef struct {
    Arena *arena;
    const Graph *graph;
    Program *program;
    NodeUsage *usages;
    Row **free_registers; // It is a stack, because the last freed register is still in the cache.
    size_t free_register_count;
} Compiler;

// Fills `operands` [3] with node indices, and returns the operand count.
static int get_operands(const Compiler *compiler, int index, int *operands) {
    const GraphNode *nodes = compiler->graph->nodes;
    int fused_product = compiler->usages[index].fused_product;
    const GraphNode *first = &nodes[fused_product < 0 ? index : fused_product];
    operands[0] = first->a;
    operands[1] = first->b;
    operands[2] = fused_product < 0 ? -1 : nodes[index].a + nodes[index].b - fused_product;
    return (operands[0] >= 0) + (operands[1] >= 0) + (operands[2] >= 0);
}

// A product is fused into a sum even if it has other uses, because a fused instruction costs no more.
static void count_uses(Compiler *compiler) {
    const GraphNode *nodes = compiler->graph->nodes;
    for (int index = (int)compiler->graph->node_count - 1; index >= 0; index--) {
        NodeUsage *usage = &compiler->usages[index];
        GraphNode node = nodes[index];
        usage->fused_product = node.op != OP_ADD                 ? -1
                               : nodes[node.b].op == OP_MULTIPLY ? node.b
                               : nodes[node.a].op == OP_MULTIPLY ? node.a
                                                                 : -1;
        int operands[3];
        for (int i = usage->use_count ? get_operands(compiler, index, operands) : 0; i-- > 0;)
            compiler->usages[operands[i]].use_count++;
    }
}

static void emit_instruction(Compiler *compiler, int index) {
    const GraphNode *nodes = compiler->graph->nodes;
    const Row *rows[3] = {};
    int operands[3], count = get_operands(compiler, index, operands);
    for (int i = 0; i < count; i++) {
        NodeUsage *operand = &compiler->usages[operands[i]];
        rows[i] = operand->row;
        if (--operand->use_count == 0 && nodes[operands[i]].op != OP_CONSTANT)
            compiler->free_registers[compiler->free_register_count++] = operand->row;
    }
    Row *result = compiler->free_register_count ? compiler->free_registers[--compiler->free_register_count]
                                                : ARENA_NEW(compiler->arena, Row, 1);
    compiler->usages[index].row = result;
    int op = count == 3 ? OP_MULTIPLY_ADD : nodes[index].op;
    *ARENA_PUSH(compiler->arena, compiler->program->instructions,
                compiler->program->instruction_count) = (Instruction){
        .op = op, .result = result, .a = rows[0], .b = rows[1], .c = rows[2], .operation = &operations[op]};
}

static Row *create_constant_row(Arena *arena, double value) {
    Row *row = ARENA_NEW(arena, Row, 1);
    for (int lane = 0; lane < TILE; lane++)
        row->lanes[lane] = value;
    return row;
}

Program *program_compile(Arena *arena, const Graph *graph, int input_count, const int *outputs,
                         int output_count) {
    Program *program = ARENA_NEW(arena, Program, 1);
    *program = (Program){
        .input_count = input_count,
        .output_count = output_count,
        .inputs = ARENA_NEW(arena, Row, (size_t)input_count),
        .outputs = ARENA_NEW(arena, const Row *, (size_t)output_count),
        .run_instructions = BACKEND_SELECT(interpreter_kernel, backend_get_selected())->run_instructions,
    };
    Compiler compiler = {.arena = arena,
                         .graph = graph,
                         .program = program,
                         .usages = ARENA_NEW(arena, NodeUsage, graph->node_count),
                         .free_registers = ARENA_NEW(arena, Row *, graph->node_count)};
    for (int i = 0; i < output_count; i++)
        compiler.usages[outputs[i]].use_count++;
    count_uses(&compiler);
    for (int index = 0; index < (int)graph->node_count; index++) {
        GraphNode node = graph->nodes[index];
        if (compiler.usages[index].use_count == 0)
            continue;
        if (node.op == OP_CONSTANT)
            compiler.usages[index].row = create_constant_row(arena, node.value);
        else if (node.op == OP_INPUT)
            compiler.usages[index].row = &program->inputs[(int)node.value];
        else
            emit_instruction(&compiler, index);
    }
    for (int i = 0; i < output_count; i++)
        program->outputs[i] = compiler.usages[outputs[i]].row;
    return program;
}

void program_run(const Program *program, const Row *inputs, Row *outputs) {
    memcpy(program->inputs, inputs, (size_t)program->input_count * sizeof(Row));
    program->run_instructions(program->instructions, program->instruction_count);
    for (int i = 0; i < program->output_count; i++)
        outputs[i] = *program->outputs[i];
}

void program_map(const Program *program, const double *inputs, size_t count, double *outputs) {
    size_t input_count = (size_t)program->input_count, output_count = (size_t)program->output_count;
    for (size_t first = 0; first < count; first += TILE) {
        size_t lane_count = tile_get_sample_count(first, count);
        tile_load(program->inputs, inputs + first * input_count, lane_count, input_count);
        program->run_instructions(program->instructions, program->instruction_count);
        for (size_t i = 0; i < output_count; i++)
            for (size_t lane = 0; lane < lane_count; lane++)
                outputs[(first + lane) * output_count + i] = program->outputs[i]->lanes[lane];
    }
}
