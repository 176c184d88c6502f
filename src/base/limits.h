// The stated limits, all well above real use. Input that exceeds one is rejected before anything is
// allocated.
#pragma once

constexpr int MAX_N = 1000;     // degrees of freedom
constexpr int MAX_DEPTH = 1000; // layers of a model
constexpr int MAX_HIDDEN_LAYERS = 16;
constexpr int MAX_WIDTH = 4096;
constexpr int MAX_PARAMETERS = 50'000'000;
constexpr int MAX_SAMPLES = 10'000'000;
constexpr int MAX_UPDATES = 1'000'000'000; // updates of one optimiser
constexpr int MAX_ROLLOUT_VALUES = 250'000'000;
constexpr int MAX_RUNS = 1'000'000; // runs of one sweep
constexpr int MAX_VALUE_LENGTH = 65'536;
constexpr int MAX_CONSTANTS = 256;
constexpr int MAX_SWEEP_FILE_BYTES = 1 << 20;
constexpr int MAX_YAML_NESTING = 16;
constexpr int MAX_YAML_ALIASES = 1000; // The same limit applies to anchors.
