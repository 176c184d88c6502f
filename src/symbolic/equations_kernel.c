// The field and its state Jacobian are linear in the weights. A program computes only the distinct functions
// that the weights multiply, which the terms share.
#include "shooting/equation_ops.h"
#include "symbolic/equations.h"
#include "symbolic/field.h"

#include <stdlib.h>

// It only keeps the weights of dependent terms finite.
static constexpr double WEIGHT_PRECISION = 1e-4;

// Output `output` has the summand `factor` times weight `weight` times the function `node`.
typedef struct {
    int output, node, weight;
    double factor;
} Summand;

typedef struct {
    Summand *items;
    size_t count;
} SummandList;

typedef struct {
    const Vec *function;
    double coefficient;
} ScaledFunction;

typedef struct {
    const Program *program; // Output k is the function of summand k.
    SummandList summands;   // by output, then by node
    int output_count;
    // For the loaded weights, the summands of each function are collected, and those that are 0 are omitted.
    ScaledFunction *collected;
    size_t *collected_ends; // [output_count]
} LinearCombinations;

typedef struct {
    Equations equations;
    SeriesUnits units;
    int dimension, row_count; // `row_count` is m of FieldValue.
    int variable_count;
    // The outputs of the first are the values. The second adds the state Jacobian.
    LinearCombinations values, derivatives;
    ScaledFunction *entries; // of the weight Jacobian, in the program of `derivatives`
} SymbolicEquations;

static void collect_summands(LinearCombinations *self, const double *weights) {
    size_t count = 0, k = 0;
    for (int output = 0; output < self->output_count; output++) {
        for (size_t first = count; k < self->summands.count && self->summands.items[k].output == output;
             k++) {
            Summand summand = self->summands.items[k];
            ScaledFunction term = {VEC(self->program->outputs[k]), summand.factor * weights[summand.weight]};
            if (count > first && self->collected[count - 1].function == term.function)
                self->collected[count - 1].coefficient += term.coefficient;
            else if (term.coefficient != 0)
                self->collected[count++] = term;
        }
        self->collected_ends[output] = count;
    }
}

static void symbolic_load_weights(Equations *equations, const double *weights) {
    collect_summands(&((SymbolicEquations *)equations)->values, weights);
    collect_summands(&((SymbolicEquations *)equations)->derivatives, weights);
}

// Separate sums overlap the latencies of the additions.
INLINE Vec sum_output(const LinearCombinations *self, int output) {
    const ScaledFunction *term = self->collected + (output ? self->collected_ends[output - 1] : 0);
    const ScaledFunction *end = self->collected + self->collected_ends[output];
    Vec sums[2] = {};
    for (; term + 1 < end; term += 2) {
        sums[0] += term[0].coefficient * *term[0].function;
        sums[1] += term[1].coefficient * *term[1].function;
    }
    return term < end ? sums[0] + (sums[1] + term->coefficient * *term->function) : sums[0] + sums[1];
}

static void symbolic_evaluate_field(Equations *equations, const Vec *x, const Vec *covariates,
                                    const FieldValue *field) {
    const SymbolicEquations *self = (SymbolicEquations *)equations;
    const LinearCombinations *sums = field->state_jacobian ? &self->derivatives : &self->values;
    const Program *program = sums->program;
    for (int i = 0; i < self->variable_count; i++)
        *VEC(program->inputs + i) =
            self->units.centres[1 + i] +
            self->units.scales[1 + i] * (i < self->dimension ? x[i] : covariates[i - self->dimension]);
    PER_BACKEND(interpreter_kernel).run_on_first_vector(program->instructions, program->instruction_count);
    for (int i = 0; i < self->row_count; i++)
        field->values[i] = sum_output(sums, i);
    if (!field->state_jacobian)
        return;
    for (int k = 0; k < self->row_count * self->dimension; k++)
        field->state_jacobian[k] = sum_output(sums, self->row_count + k);
    const ScaledFunction *entry = self->entries, *end = entry + equations->entry_count;
    for (Vec *result = field->weight_jacobian; entry < end; entry++)
        *result++ = entry->coefficient * *entry->function;
}

// Sorts the products of the summands from `first`, and moves their constants to `factor`.
static void simplify_summands(Graph *graph, SummandList list, size_t first) {
    int *nodes = ARENA_NEW(graph->arena, int, list.count);
    for (size_t k = first; k < list.count; k++)
        nodes[k] = list.items[k].node;
    graph_sort_products(graph, nodes + first, list.count - first);
    for (size_t k = first; k < list.count; k++) {
        ScaledNode scaled = graph_extract_factor(graph, nodes[k]);
        list.items[k].factor *= scaled.factor;
        list.items[k].node = scaled.remainder < 0 ? graph_add_constant(graph, 1) : scaled.remainder;
    }
}

// Adds a weight for each term. Returns their standardised velocities: the entries of the weight Jacobian.
static SummandList add_terms(Arena *arena, Graph *graph, const SymbolicEquationsSpec *spec,
                             SymbolicEquations *self) {
    SummandList list = {};
    int first_row = self->dimension - self->row_count;
    for (size_t k = 0; k < spec->library->count; k++) {
        TermLibrary term = term_library_view_term(spec->library, k);
        const int *velocity = field_add_velocity(graph, &term, &(double){1});
        uint64_t row_mask = 0;
        for (int row = 0; row < self->row_count; row++) {
            if (graph_is_zero(graph, velocity[first_row + row]))
                continue;
            double scale = self->units.scales[0] / self->units.scales[1 + first_row + row];
            *ARENA_PUSH(graph->arena, list.items, list.count) = (Summand){
                row, velocity[first_row + row], (int)k, scale * (spec->factors ? spec->factors[k] : 1)};
            row_mask |= equations_create_row_mask(row, 1);
        }
        equations_add_weight(arena, &self->equations, 0, (WeightPrior){.precision = WEIGHT_PRECISION},
                             row_mask);
    }
    simplify_summands(graph, list, 0);
    return list;
}

// Appends the summands of the state Jacobian to those of the values.
static void add_state_jacobian(Graph *graph, const SymbolicEquations *self, SummandList *list) {
    size_t value_count = list->count;
    int **gradients = ARENA_NEW(graph->arena, int *, graph->node_count);
    for (size_t k = 0; k < value_count; k++) {
        Summand value = list->items[k];
        int **gradient = &gradients[value.node];
        if (!*gradient) {
            *gradient = ARENA_NEW(graph->arena, int, (size_t)self->dimension);
            graph_add_gradient(graph, value.node, self->dimension, *gradient);
        }
        for (int j = 0; j < self->dimension; j++)
            if (!graph_is_zero(graph, (*gradient)[j]))
                *ARENA_PUSH(graph->arena, list->items, list->count) =
                    (Summand){self->row_count + value.output * self->dimension + j, (*gradient)[j],
                              value.weight, value.factor * self->units.scales[1 + j]};
    }
    simplify_summands(graph, *list, value_count);
}

static int compare_summands(const void *left, const void *right) {
    const Summand *a = left, *b = right;
    return a->output != b->output ? a->output - b->output
           : a->node != b->node   ? a->node - b->node
                                  : a->weight - b->weight;
}

static LinearCombinations compile_summands(Arena *arena, const Graph *graph, int input_count,
                                           SummandList list, int output_count) {
    Summand *items = ARENA_NEW(arena, Summand, list.count + 1);
    for (size_t k = 0; k < list.count; k++)
        items[k] = list.items[k];
    qsort(items, list.count, sizeof *items, compare_summands);
    int *nodes = ARENA_NEW(graph->arena, int, list.count);
    for (size_t k = 0; k < list.count; k++)
        nodes[k] = items[k].node;
    return (LinearCombinations){.program = program_compile(arena, graph, input_count, nodes, (int)list.count),
                                .summands = {items, list.count},
                                .output_count = output_count,
                                .collected = ARENA_NEW(arena, ScaledFunction, list.count + 1),
                                .collected_ends = ARENA_NEW(arena, size_t, (size_t)output_count)};
}

static void compile_programs(Arena *arena, const SymbolicEquationsSpec *spec, SymbolicEquations *self) {
    Arena scratch = {};
    Graph graph = {.arena = &scratch};
    SummandList list = add_terms(arena, &graph, spec, self);
    self->values = compile_summands(arena, &graph, self->variable_count, list, self->row_count);
    add_state_jacobian(&graph, self, &list);
    self->derivatives =
        compile_summands(arena, &graph, self->variable_count, list, self->row_count * (1 + self->dimension));
    self->entries = ARENA_NEW(arena, ScaledFunction, self->values.summands.count + 1);
    for (size_t k = 0; k < self->values.summands.count; k++) {
        Summand summand = self->derivatives.summands.items[k];
        uint64_t earlier_rows =
            self->equations.row_masks[summand.weight] & equations_create_row_mask(0, summand.output);
        self->entries[self->equations.entry_offsets[summand.weight] + __builtin_popcountll(earlier_rows)] =
            (ScaledFunction){VEC(self->derivatives.program->outputs[k]), summand.factor};
    }
    arena_free(&scratch);
}

static Equations *symbolic_create_equations(Arena *arena, const SymbolicEquationsSpec *spec) {
    static const EquationOps ops = {.load_weights = symbolic_load_weights,
                                    .evaluate_field = symbolic_evaluate_field};
    const TermLibrarySpec *library = &spec->library->spec;
    SymbolicEquations *self = ARENA_NEW(arena, SymbolicEquations, 1);
    *self = (SymbolicEquations){.equations = {.ops = &ops,
                                              .backend = COMPILED_BACKEND,
                                              .is_second_order = library->is_second_order,
                                              .is_state_observed = true},
                                .units = *spec->units,
                                .dimension = 2 * library->n,
                                .row_count = library->is_second_order ? library->n : 2 * library->n,
                                .variable_count = term_library_count_inputs(library)};
    compile_programs(arena, spec, self);
    return &self->equations;
}

const SymbolicEquationsFactory PER_BACKEND(symbolic_equations_factory) = {
    .create_equations = symbolic_create_equations};
