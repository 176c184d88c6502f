#include "train/trainer_state.h"

#include <math.h>
#include <stdio.h>

static void transfer_validation(StateStream *stream, Validation *validation) {
    if (!validation)
        return;
    STATE_TRANSFER_FIELD(stream, validation->min_loss);
    state_stream_transfer_reals(stream, validation->selected_parameters, validation->parameter_count);
}

static void transfer_shared_state(StateStream *stream, Trainer *trainer) {
    History *history = &trainer->history;
    STATE_TRANSFER_FIELD(stream, trainer->phase);
    STATE_TRANSFER_FIELD(stream, trainer->phase_step_counts);
    STATE_TRANSFER_FIELD(stream, trainer->phase_first_step);
    STATE_TRANSFER_FIELD(stream, trainer->is_refitting);
    STATE_TRANSFER_FIELD(stream, trainer->has_rewound);
    STATE_TRANSFER_FIELD(stream, trainer->schedule);
    state_stream_transfer_reals(stream, trainer->problem->parameters, trainer->trained_count);
    state_stream_transfer_list(stream, history->arena, &history->losses, &history->step_count);
    state_stream_transfer_list(stream, history->arena, &history->test_records, &history->test_value_count);
    transfer_validation(stream, trainer->best);
    if (!trainer->is_refitting)
        transfer_validation(stream, trainer->validation);
}

static void transfer_optimiser_state(StateStream *stream, Trainer *trainer) {
    ActiveOptimiser optimiser = trainer->optimiser;
    if (optimiser.lbfgs)
        lbfgs_transfer_state(stream, optimiser.lbfgs);
    if (optimiser.broyden)
        broyden_transfer_state(stream, optimiser.broyden);
    if (optimiser.adam)
        adam_transfer_state(stream, optimiser.adam, trainer->trained_count);
    if (optimiser.adam && trainer->sample_indices) {
        STATE_TRANSFER_FIELD(stream, trainer->batch_random);
        state_stream_transfer(stream, trainer->sample_indices,
                              trainer->train.samples->count * sizeof *trainer->sample_indices);
    }
}

static void transfer_state(StateStream *stream, void *trainer) {
    transfer_shared_state(stream, trainer);
    transfer_optimiser_state(stream, trainer);
}

static void restore_part(Trainer *trainer, void (*transfer)(StateStream *stream, Trainer *trainer)) {
    Decoder *decoder = &trainer->checkpointer->resumed_state;
    transfer(&(StateStream){.decoder = decoder}, trainer);
    trainer->has_stopped = decoder->has_failed;
}

void trainer_state_restore(Trainer *trainer) {
    trainer->is_resuming = trainer->checkpointer && decoder_has_more(&trainer->checkpointer->resumed_state);
    if (trainer->is_resuming)
        restore_part(trainer, transfer_shared_state);
}

void trainer_state_start_optimiser(Trainer *trainer, ActiveOptimiser optimiser) {
    trainer->optimiser = optimiser;
    if (trainer->is_resuming)
        restore_part(trainer, transfer_optimiser_state);
    trainer->is_resuming = false;
}

bool trainer_state_update_checkpoint(Trainer *trainer, const char *phase_name) {
    if (trainer->has_stopped)
        return false;
    const History *history = &trainer->history;
    RunProgress progress = {.step_index = history->step_count - trainer->phase_first_step,
                            .step_count = trainer->spec->step_counts[trainer->phase],
                            .total_step_count = history->step_count,
                            .loss = history->step_count ? history->losses[history->step_count - 1] : NAN};
    snprintf(progress.phase, sizeof progress.phase, "%s", phase_name);
    trainer->has_stopped =
        !checkpointer_update(trainer->checkpointer, trainer->stop, &progress, transfer_state, trainer);
    return !trainer->has_stopped;
}
