// The search keeps the QR factorisation of the active columns, so that each step costs O(count^2).
#include "symbolic/selection.h"

#include "base/arena.h"
#include "kernels/blas_lock.h"

#include <cblas.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

static constexpr double MIN_GAIN = 1e-6;          // of a term's penalty
static constexpr size_t MAX_EXCHANGED_TERMS = 64; // Larger sets get only single additions and removals.
// A step's cost is the squared number of terms. Divided by that, this bounds the rounds of exchanges, and the
// steps that replace one term.
static constexpr size_t MAX_EXCHANGE_WORK = 500'000;
static constexpr size_t MIN_EXCHANGE_COUNT = 2;
static constexpr size_t MAX_STEPS_PER_TERM = 4;
static constexpr size_t NO_TERM = SIZE_MAX;

typedef struct {
    const SelectionProblem *problem;
    size_t count, width;
    // [count, width]: Q' times the unit columns and the target, then the transposed inverse of R with a
    // column for each term. The columns `order` form the triangle R in the first `active_count` rows.
    double *rows;
    size_t *order, active_count;
    bool *is_active;
    double *norms;                               // [count]: those of the problem's columns
    double *solution, *squared_norms, *products; // [count + 1]
} Search;

static double *get_row(const Search *search, size_t index) {
    return search->rows + index * search->width;
}

static void add_term(Search *search, size_t term) {
    size_t count = search->count, m = search->active_count;
    int row_count = (int)(count - m), width = (int)search->width;
    double *row = get_row(search, m), *reflector = search->solution;
    cblas_dcopy(row_count, row + term, width, reflector, 1);
    double pivot = -copysign(cblas_dnrm2(row_count, reflector, 1), *reflector);
    *reflector -= pivot;
    cblas_dgemv(CblasRowMajor, CblasTrans, row_count, (int)count + 1, 1, row, width, reflector, 1, 0,
                search->products, 1);
    cblas_dger(CblasRowMajor, row_count, (int)count + 1, 1 / (pivot * *reflector), reflector, 1,
               search->products, 1, row, width);
    for (size_t i = m; i < count; i++)
        get_row(search, i)[term] = i == m ? pivot : 0;
    if (m > 0)
        cblas_dgemv(CblasRowMajor, CblasTrans, (int)m, (int)count, -1 / pivot, search->rows + count + 1,
                    width, search->rows + term, width, 0, row + count + 1, 1);
    row[count + 1 + term] = 1 / pivot;
    search->order[search->active_count++] = term;
    search->is_active[term] = true;
}

static void remove_term(Search *search, size_t term) {
    size_t position = 0, count = search->count, last = --search->active_count;
    while (search->order[position] != term)
        position++;
    for (; position < last; position++) {
        size_t column = search->order[position] = search->order[position + 1];
        double *upper = get_row(search, position), *lower = get_row(search, position + 1);
        double radius = hypot(upper[column], lower[column]);
        cblas_drot((int)search->width, upper, 1, lower, 1, upper[column] / radius, lower[column] / radius);
        lower[column] = 0;
    }
    memset(get_row(search, last) + count + 1, 0, count * sizeof(double));
    for (size_t i = 0; i < last; i++)
        get_row(search, i)[count + 1 + term] = 0;
    search->is_active[term] = false;
}

static void toggle_term(Search *search, size_t term) {
    search->is_active[term] ? remove_term(search, term) : add_term(search, term);
}

// Sets `solution`, indexed by term, by back substitution.
static void solve_active_terms(const Search *search) {
    memset(search->solution, 0, search->count * sizeof(double));
    for (size_t i = search->active_count; i-- > 0;) {
        const double *row = get_row(search, i);
        search->solution[search->order[i]] =
            (row[search->count] - cblas_ddot((int)search->count, row, 1, search->solution, 1)) /
            row[search->order[i]];
    }
}

// Four rows share each pass over the sums.
static void add_squared_rows(const Search *search, const double *row, size_t row_count) {
    double *restrict sums = search->squared_norms;
    size_t count = search->count, width = search->width;
    for (; row_count >= 4; row_count -= 4, row += 4 * width)
        for (size_t k = 0; k < count; k++) {
            double a = row[k], b = row[width + k], c = row[2 * width + k], d = row[3 * width + k];
            sums[k] += (a * a + b * b) + (c * c + d * d);
        }
    for (; row_count > 0; row_count--, row += width)
        for (size_t k = 0; k < count; k++)
            sums[k] += row[k] * row[k];
}

// For an inactive term, sets the squared norm of its column outside the active ones, and its product with the
// residual. For an active term, the squared norm is that of its row of the inverse of R.
static void measure_columns(const Search *search) {
    size_t count = search->count, m = search->active_count;
    memset(search->squared_norms, 0, count * sizeof(double));
    memset(search->products, 0, count * sizeof(double));
    add_squared_rows(search, search->rows + count + 1, m);
    add_squared_rows(search, get_row(search, m), count - m);
    cblas_dgemv(CblasRowMajor, CblasTrans, (int)(count - m), (int)count, 1, get_row(search, m),
                (int)search->width, get_row(search, m) + count, (int)search->width, 1, search->products, 1);
}

static double compute_cost(const Search *search) {
    double cost = 0;
    for (size_t i = 0; i < search->count; i++)
        cost += i < search->active_count ? search->problem->penalties[search->order[i]]
                                         : pow(get_row(search, i)[search->count], 2);
    return cost;
}

// Returns the term, other than `fixed_term`, whose addition or removal lowers the cost most, or NO_TERM.
static size_t find_best_step(const Search *search, size_t fixed_term) {
    solve_active_terms(search);
    measure_columns(search);
    size_t best_term = NO_TERM;
    double max_gain = 0;
    for (size_t k = 0; k < search->count; k++) {
        double penalty = search->problem->penalties[k], squared_norm = search->squared_norms[k];
        if (k == fixed_term || (!search->is_active[k] && squared_norm < search->problem->rank_tolerance))
            continue;
        double gain = search->is_active[k]
                          ? penalty - search->solution[k] * search->solution[k] / squared_norm
                          : search->products[k] * search->products[k] / squared_norm - penalty;
        if (gain > max_gain && gain > MIN_GAIN * penalty) {
            max_gain = gain;
            best_term = k;
        }
    }
    return best_term;
}

static void minimise_stepwise(Search *search, size_t fixed_term, size_t step_count) {
    for (size_t step = 0; step < step_count && !is_stopped(search->problem->stop); step++) {
        size_t term = find_best_step(search, fixed_term);
        if (term == NO_TERM)
            return;
        toggle_term(search, term);
    }
}

static void restore_terms(Search *search, const bool *is_active) {
    for (size_t k = 0; k < search->count; k++)
        if (search->is_active[k] && !is_active[k])
            remove_term(search, k);
    for (size_t k = 0; k < search->count; k++)
        if (!search->is_active[k] && is_active[k])
            add_term(search, k);
}

// Similar terms can replace each other only in several steps. This therefore searches again without each
// active term, and keeps the result if it is better.
static void exchange_terms(Search *search, bool *saved) {
    size_t count = search->count, limit = MIN_EXCHANGE_COUNT + MAX_EXCHANGE_WORK / (count * count + 1);
    limit = limit < MAX_EXCHANGED_TERMS ? limit : MAX_EXCHANGED_TERMS;
    for (size_t index = 0, end = count; index < end && index < limit * count; index++) {
        size_t k = index % count;
        if (search->active_count > MAX_EXCHANGED_TERMS || is_stopped(search->problem->stop))
            return;
        if (!search->is_active[k])
            continue;
        double cost = compute_cost(search);
        memcpy(saved, search->is_active, count * sizeof *saved);
        remove_term(search, k);
        minimise_stepwise(search, k, limit);
        minimise_stepwise(search, NO_TERM, MAX_STEPS_PER_TERM * count);
        if (compute_cost(search) < cost - MIN_GAIN * (cost + search->problem->penalties[k]))
            end = index + 1 + count;
        else
            restore_terms(search, saved);
    }
}

static void reset_search(Search *search) {
    const SelectionProblem *problem = search->problem;
    size_t count = search->count;
    memset(search->rows, 0, count * search->width * sizeof(double));
    memset(search->is_active, 0, count * sizeof(bool));
    search->active_count = 0;
    for (size_t k = 0; k < count; k++) {
        const double *column = problem->matrix + k * problem->column_stride;
        search->norms[k] = cblas_dnrm2((int)count, column, 1);
        for (size_t i = 0; i < count && search->norms[k] > 0; i++)
            get_row(search, i)[k] = column[i] / search->norms[k];
        get_row(search, k)[count] = problem->target[k];
    }
}

// Of terms that depend on each other, the earlier ones are added.
static void add_independent_terms(Search *search) {
    for (size_t k = 0; k < search->count && !is_stopped(search->problem->stop); k++) {
        double norm = cblas_dnrm2((int)(search->count - search->active_count),
                                  get_row(search, search->active_count) + k, (int)search->width);
        if (norm * norm >= search->problem->rank_tolerance)
            add_term(search, k);
    }
}

void selection_choose_terms(const SelectionProblem *problem, double *coefficients) {
    Arena arena = {};
    size_t count = problem->count, width = 2 * count + 1;
    Search search = {.problem = problem,
                     .count = count,
                     .width = width,
                     .rows = arena_allocate(&arena, count * width, sizeof(double)),
                     .order = ARENA_NEW(&arena, size_t, count),
                     .is_active = ARENA_NEW(&arena, bool, count),
                     .norms = ARENA_NEW(&arena, double, count),
                     .solution = ARENA_NEW(&arena, double, count + 1),
                     .squared_norms = ARENA_NEW(&arena, double, count + 1),
                     .products = ARENA_NEW(&arena, double, count + 1)};
    bool *saved = ARENA_NEW(&arena, bool, count), *first_result = ARENA_NEW(&arena, bool, count);
    double min_cost = INFINITY;
    blas_acquire_lock();
    for (int start = 0; start < 2; start++) {
        reset_search(&search);
        if (start == 1)
            add_independent_terms(&search);
        minimise_stepwise(&search, NO_TERM, MAX_STEPS_PER_TERM * count);
        if (start == 1 && memcmp(search.is_active, first_result, count * sizeof(bool)) == 0)
            break;
        exchange_terms(&search, saved);
        memcpy(first_result, search.is_active, count * sizeof(bool));
        if (!(compute_cost(&search) < min_cost))
            continue;
        min_cost = compute_cost(&search);
        solve_active_terms(&search);
        for (size_t k = 0; k < count; k++)
            coefficients[k] = search.is_active[k] ? search.solution[k] / search.norms[k] : 0;
    }
    blas_release_lock();
    arena_free(&arena);
}
