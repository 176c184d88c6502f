#include "base/parameter_layout.h"

#include <stdio.h>
#include <string.h>

static int get_rank(const Tensor *tensor) {
    int rank = 0;
    while (rank < 3 && tensor->shape[rank])
        rank++;
    return rank;
}

size_t tensor_get_size(const Tensor *tensor) {
    size_t size = 1;
    for (int axis = 0; axis < get_rank(tensor); axis++)
        size *= (size_t)tensor->shape[axis];
    return size;
}

// Layers are first declared in order, so the search can stop early.
static Tensor *find_tensor(const ParameterLayout *layout, int layer, const char *name) {
    for (size_t i = layout->tensor_count; i > 0 && layout->tensors[i - 1]->layer >= layer; i--) {
        Tensor *tensor = layout->tensors[i - 1];
        if (tensor->layer == layer && strcmp(tensor->name, name) == 0)
            return tensor;
    }
    return nullptr;
}

const Tensor *layout_find_tensor(const ParameterLayout *layout, int layer, const char *name) {
    return find_tensor(layout, layer, name);
}

Tensor *layout_declare_tensor(Arena *arena, ParameterLayout *layout, const Tensor *tensor) {
    Tensor *declared = find_tensor(layout, tensor->layer, tensor->name);
    if (!declared) {
        declared = arena_copy(arena, tensor, 1, sizeof *tensor);
        *ARENA_PUSH(arena, layout->tensors, layout->tensor_count) = declared;
    }
    return declared;
}

static void append_offsets(ParameterLayout *layout, bool is_fixed) {
    for (size_t i = 0; i < layout->tensor_count; i++)
        if (layout->tensors[i]->is_fixed == is_fixed) {
            layout->tensors[i]->offset = layout->parameter_count;
            layout->parameter_count += tensor_get_size(layout->tensors[i]);
        }
}

void layout_assign_offsets(ParameterLayout *layout) {
    append_offsets(layout, false);
    layout->trained_count = layout->parameter_count;
    append_offsets(layout, true);
}

static void initialise_tensor(const Tensor *tensor, Random *random, double *values) {
    for (size_t i = 0; i < tensor_get_size(tensor); i++) {
        switch (tensor->initialiser) {
        case INITIALISER_CONSTANT:
            values[i] = tensor->values ? tensor->values[i] : tensor->scale;
            break;
        case INITIALISER_UNIFORM:
            values[i] = random_draw_uniform(random, -tensor->scale, tensor->scale);
            break;
        case INITIALISER_NORMAL:
            values[i] = tensor->scale * random_draw_normal(random);
            break;
        case INITIALISER_IDENTITY:
            values[i] = i % ((size_t)tensor->shape[0] + 1) == 0 ? tensor->scale : 0;
            break;
        case INITIALISER_PERMUTATION: {
            size_t swap_index = random_draw_index(random, i + 1);
            values[i] = swap_index < i ? values[swap_index] : 0;
            values[swap_index] = (double)i;
        }
        }
    }
}

void layout_initialise_parameters(const ParameterLayout *layout, Random *random, double *parameters) {
    for (size_t i = 0; i < layout->tensor_count; i++)
        initialise_tensor(layout->tensors[i], random, parameters + layout->tensors[i]->offset);
}

const char *layout_format_json(Arena *arena, const ParameterLayout *layout) {
    constexpr size_t MAX_ENTRY_BYTES = 128;
    size_t size = (layout->tensor_count + 1) * MAX_ENTRY_BYTES, length = 1;
    char *json = ARENA_NEW(arena, char, size);
    json[0] = '[';
    for (size_t i = 0; i < layout->tensor_count; i++) {
        const Tensor *tensor = layout->tensors[i];
        length += (size_t)snprintf(json + length, size - length, "%s[%d, \"%s\", [", i ? ", " : "",
                                   tensor->layer, tensor->name);
        for (int axis = 0; axis < get_rank(tensor); axis++)
            length +=
                (size_t)snprintf(json + length, size - length, "%s%d", axis ? ", " : "", tensor->shape[axis]);
        length += (size_t)snprintf(json + length, size - length, "], %zu]", tensor->offset);
    }
    json[length] = ']';
    return json;
}
