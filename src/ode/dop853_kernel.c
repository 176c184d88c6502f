// DOP853: the method of order 8 by Dormand and Prince, with error estimates of orders 5 and 3
// (Hairer, Norsett and Wanner, Solving Ordinary Differential Equations I).
#include "ode/dop853.h"

#include "backends/cpu/simd.h"

static constexpr double STAGE_WEIGHTS[DOP853_STAGE_COUNT][DOP853_STAGE_COUNT] = {
    {0},
    {0.05260015195876773},
    {0.0197250569845379, 0.0591751709536137},
    {0.02958758547680685, 0, 0.08876275643042054},
    {0.2413651341592667, 0, -0.8845494793282861, 0.924834003261792},
    {0.037037037037037035, 0, 0, 0.17082860872947386, 0.12546768756682242},
    {0.037109375, 0, 0, 0.17025221101954405, 0.06021653898045596, -0.017578125},
    {0.03709200011850479, 0, 0, 0.17038392571223998, 0.10726203044637328, -0.015319437748624402,
     0.008273789163814023},
    {0.6241109587160757, 0, 0, -3.3608926294469414, -0.868219346841726, 27.59209969944671, 20.154067550477894,
     -43.48988418106996},
    {0.47766253643826434, 0, 0, -2.4881146199716677, -0.590290826836843, 21.230051448181193,
     15.279233632882423, -33.28821096898486, -0.020331201708508627},
    {-0.9371424300859873, 0, 0, 5.186372428844064, 1.0914373489967295, -8.149787010746927, -18.52006565999696,
     22.739487099350505, 2.4936055526796523, -3.0467644718982196},
    {2.273310147516538, 0, 0, -10.53449546673725, -2.0008720582248625, -17.9589318631188, 27.94888452941996,
     -2.8589982771350235, -8.87285693353063, 12.360567175794303, 0.6433927460157636},
};
enum { SOLUTION, ERROR_5, ERROR_3 };
static constexpr double FINAL_WEIGHTS[][DOP853_STAGE_COUNT] = {
    [SOLUTION] = {0.054293734116568765, 0, 0, 0, 0, 4.450312892752409, 1.8915178993145003, -5.801203960010585,
                  0.3111643669578199, -0.1521609496625161, 0.20136540080403034, 0.04471061572777259},
    [ERROR_5] = {0.01312004499419488, 0, 0, 0, 0, -1.2251564463762044, -0.4957589496572502,
                 1.6643771824549864, -0.35032884874997366, 0.3341791187130175, 0.08192320648511571,
                 -0.022355307863886294},
    [ERROR_3] = {-0.18980075407240762, 0, 0, 0, 0, 4.450312892752409, 1.8915178993145003, -5.801203960010585,
                 -0.4226823213237919, -0.1521609496625161, 0.20136540080403034, 0.02265179219836082},
};

// The loop is unrolled, so the weights are constants and the zero terms are eliminated.
INLINE Vec compute_weighted_sum(const double *weights, const Vec *derivatives, size_t stride) {
    Vec sum = weights[0] * derivatives[0];
    UNROLLED
    for (size_t stage = 1; stage < DOP853_STAGE_COUNT; stage++) {
        if (weights[stage] != 0)
            sum += weights[stage] * derivatives[stage * stride];
    }
    return sum;
}

INLINE void evaluate_stage(Dop853 *stepper, int stage) {
    size_t vector_count = (size_t)stepper->field.dimension * VECTORS_PER_ROW;
    const Vec *state = VEC(stepper->state), *derivatives = VEC(stepper->stage_derivatives),
              *step = VEC(&stepper->step);
    Vec *trial = VEC(stepper->trial);
    for (size_t row = 0; row < vector_count; row += VECTORS_PER_ROW)
        for (size_t v = 0; v < VECTORS_PER_ROW; v++)
            trial[row + v] =
                state[row + v] +
                step[v] * compute_weighted_sum(STAGE_WEIGHTS[stage], derivatives + row + v, vector_count);
    stepper->field.evaluate(stepper->field.context, stepper->trial,
                            stepper->stage_derivatives + (ptrdiff_t)stage * stepper->field.dimension);
}

static void finish_step(Dop853 *stepper, size_t v) {
    size_t vector_count = (size_t)stepper->field.dimension * VECTORS_PER_ROW;
    const Vec *derivatives = VEC(stepper->stage_derivatives);
    Vec *state = VEC(stepper->state), *trial = VEC(stepper->trial);
    Vec step = VEC(&stepper->step)[v], squared_error_5 = vec_broadcast(0), squared_error_3 = vec_broadcast(0);
    for (size_t i = v; i < vector_count; i += VECTORS_PER_ROW) {
        trial[i] =
            state[i] + step * compute_weighted_sum(FINAL_WEIGHTS[SOLUTION], derivatives + i, vector_count);
        double centre = stepper->centre[i / VECTORS_PER_ROW], scale = stepper->scale[i / VECTORS_PER_ROW];
        Vec magnitude = scale + vec_max(vec_abs(state[i] - centre), vec_abs(trial[i] - centre));
        Vec weight = step / (stepper->tolerance * magnitude);
        Vec error_5 = weight * compute_weighted_sum(FINAL_WEIGHTS[ERROR_5], derivatives + i, vector_count);
        Vec error_3 = weight * compute_weighted_sum(FINAL_WEIGHTS[ERROR_3], derivatives + i, vector_count);
        squared_error_5 += error_5 * error_5 + 0 * trial[i]; // The last term is NaN after an overflow.
        squared_error_3 += error_3 * error_3;
    }
    Vec error = squared_error_5 /
                vec_sqrt((squared_error_5 + 0.01 * squared_error_3) * stepper->field.dimension + 1e-300);
    for (size_t i = v; i < vector_count; i += VECTORS_PER_ROW)
        state[i] = vec_select(error <= 1, trial[i], state[i]);
    VEC(&stepper->error)[v] = error;
    // With this order of vec_max and vec_min, a NaN reduces the step size.
    Vec growth = 0.85 / vec_sqrt(vec_sqrt(vec_sqrt(error)));
    VEC(&stepper->growth)[v] = vec_min(vec_max(growth, vec_broadcast(0.1)), vec_broadcast(10));
}

static void dop853_attempt_step(Dop853 *stepper) {
    stepper->field.evaluate(stepper->field.context, stepper->state, stepper->stage_derivatives);
    UNROLLED
    for (int stage = 1; stage < DOP853_STAGE_COUNT; stage++)
        evaluate_stage(stepper, stage);
    for (size_t v = 0; v < VECTORS_PER_ROW; v++)
        finish_step(stepper, v);
}

const Dop853Kernel PER_BACKEND(dop853_kernel) = {.attempt_step = dop853_attempt_step};
