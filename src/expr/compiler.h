// Compiles a graph to instructions that operate on rows.
#pragma once

#include "backends/backend.h"
#include "backends/tile.h"
#include "expr/graph.h"

typedef struct {
    int op; // It is an index into `operations`.
    Row *result;
    const Row *a, *b, *c; // An unused operand is null.
    const Operation *operation;
} Instruction;

typedef void RunInstructions(const Instruction *instructions, size_t count);

typedef struct {
    RunInstructions *run_instructions;
    RunInstructions *run_on_first_vector; // It computes only the back end's first vector of each row.
} InterpreterKernel;
BACKEND_DECLARE(InterpreterKernel, interpreter_kernel);

// A program owns its registers, so it is for one thread at a time.
typedef struct Program {
    int input_count, output_count;
    Row *inputs;
    const Row **outputs;
    Instruction *instructions;
    size_t instruction_count;
    RunInstructions *run_instructions;
} Program;

// Output i of the program is node `outputs[i]` of `graph`.
Program *program_compile(Arena *arena, const Graph *graph, int input_count, const int *outputs,
                         int output_count);
// Fills `outputs` [output_count] from `inputs` [input_count], for one tile.
void program_run(const Program *program, const Row *inputs, Row *outputs);
// Fills `outputs` [count, output_count] from `inputs` [count, input_count].
void program_map(const Program *program, const double *inputs, size_t count, double *outputs);
