#include "layers/layers.h"

#include "base/name_table.h"

#define LAYER_ADDRESS(code) &layer_##code,
static const Layer *const layers[] = {LAYERS(LAYER_ADDRESS)};

const LayerInfo *layer_find_info(size_t index) {
    return index < COUNT_OF(layers) ? &layers[index]->info : nullptr;
}

const Layer *layer_find(char code) {
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        if (layers[i]->info.code[0] == code)
            return layers[i];
    return nullptr;
}
