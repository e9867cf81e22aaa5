#include "paths/clean/fit.h"

#include "paths/clean/levenberg_marquardt.h"
#include <lapacke.h>
#include <string.h>

constexpr size_t max_system_size = 240;
constexpr size_t min_lapack_size = 48; /* below it, the call overhead exceeds the saving */

struct bp_fitter {
    bp_atoms atoms;
    bp_steering_scratch steering;
    float *scratch, *root_weights;
    bp_normal_terms terms[2];
    double *normal, *factor;
};

size_t bp_get_group_capacity(const bp_link *link) {
    return bp_min_size(BP_MAX_GROUP, max_system_size / link->path_layout.unknown_count);
}

bp_fitter *bp_fitter_create(const bp_estimator *estimator, bp_arena *arena) {
    const bp_link *link = &estimator->link;
    bp_fitter *fitter = BP_NEW(arena, bp_fitter, 1);
    if (!fitter)
        return nullptr;
    size_t capacity = bp_min_size(bp_get_group_capacity(link), estimator->path_capacity);
    size_t column_count = capacity * link->path_layout.column_count,
           size = capacity * link->path_layout.unknown_count;
    bp_atoms_create(&fitter->atoms, link, capacity, arena);
    bp_steering_scratch_create(&fitter->steering, &estimator->search_grid, arena);
    fitter->scratch =
        BP_NEW(arena, float, bp_get_normal_terms_scratch_size(capacity, link->path_layout.column_count));
    fitter->root_weights = BP_NEW(arena, float, bp_get_plane_size(&estimator->preprocessor.wide.axis));
    for (int i = 0; i < 2; i++)
        fitter->terms[i] = (bp_normal_terms){.correlation = BP_NEW(arena, bp_complex, column_count),
                                             .gram = BP_NEW(arena, bp_complex, column_count * column_count)};
    fitter->normal = BP_NEW(arena, double, size *size);
    fitter->factor = BP_NEW(arena, double, size *size);
    return fitter;
}

const bp_steering_scratch *bp_get_steering_scratch(const bp_fitter *fitter) { return &fitter->steering; }

/* Weights each tap by its noise relative to that at `tap`, so that energies keep their units. */
static void weight_window(const bp_clean_state *state, double tap, bp_window *window) {
    const bp_channel_buffer *buffer = &state->residual.fit;
    size_t rows_per_vector = buffer->layout->rows_per_vector, width = buffer->layout->width;
    double reference = bp_get_noise_shape(&state->noise, &state->residual, tap);
    for (size_t i = 0; i < window->count; i++) {
        size_t first = (window->first + i) % buffer->axis->vector_row_count * rows_per_vector;
        for (size_t row = first; row < bp_min_size(first + rows_per_vector, buffer->axis->count); row++) {
            float root = sqrtf((float)bp_min(reference / state->noise.shape[row], bp_max_tap_weight));
            for (size_t c = 0; c < width; c++)
                state->fitter->root_weights[row * width + c] = root;
        }
    }
    window->root_weights = state->fitter->root_weights;
}

/* Far taps hold little Fisher information on a path's delay: 4% beyond 16 taps, and 7% beyond 8. */
double bp_get_fit_half_width(const bp_link *link) {
    return (link->layout.block_count > BP_LARGE_FRAME_BLOCKS ? 8 : 16) + link->layout.squint_taps;
}

bp_window bp_get_fit_window(const bp_clean_state *state, const bp_path_estimate *paths, size_t count) {
    const bp_residual *residual = &state->residual;
    const bp_link *link = &state->estimator->link;
    if (!residual->fit.axis->are_taps)
        return (bp_window){.count = residual->fit.axis->vector_row_count};
    double tap = paths->parameters.tap, low = 0, high = 0, half_width = bp_get_fit_half_width(link);
    for (size_t i = 1; i < count; i++) {
        double offset = bp_compute_delay_difference(&link->band, &paths->parameters, &paths[i].parameters);
        low = bp_min(low, offset);
        high = bp_max(high, offset);
    }
    bp_window window = bp_residual_get_window(residual, tap + low - half_width, tap + high + half_width);
    if (state->noise.diffuse.is_active)
        weight_window(state, tap, &window);
    return window;
}

typedef struct fit_problem {
    const bp_clean_state *state;
    const bp_link *link;
    bp_fitter *fitter;
    const bp_channel_buffer *buffer;
    bp_window window;
    double sample_count; /* in the window */
    double ridge;
    size_t column_count; /* of the complex Jacobian of all paths */
    bp_path_equations system;
    bp_normal_terms *terms; /* at `paths` */
    bp_path_parameters paths[BP_MAX_GROUP];
    double gradient[max_system_size], step[max_system_size], energies[BP_MAX_GROUP];
} fit_problem;

/* As bp_cholesky_factor. A row-major lower triangle is a column-major upper one. */
static bool factor_matrix(double *matrix, size_t size) {
    if (size < min_lapack_size)
        return bp_cholesky_factor(matrix, size);
    bool is_positive = LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', (int)size, matrix, (int)size) == 0;
    for (size_t i = 0; i < size; i++)
        matrix[i * size + i] = 1 / matrix[i * size + i];
    return is_positive;
}

/* The column of the response for linear gain `gain` of the group. */
static size_t get_gain_column(const fit_problem *fit, size_t gain) {
    const bp_path_layout *layout = &fit->link->path_layout;
    return gain / layout->gain_count * layout->column_count + gain % layout->gain_count;
}

static double complex get_gram_entry(const fit_problem *fit, const bp_normal_terms *terms, size_t row,
                                     size_t column) {
    return row >= column ? terms->gram[row * fit->column_count + column]
                         : conjf(terms->gram[column * fit->column_count + row]);
}

/* Variable projection: g += (A^H A + ridge)^-1 (A^H r - ridge g), with `terms` updated to match. */
static void solve_gains(const fit_problem *fit, bp_path_parameters *paths, bp_normal_terms *terms) {
    size_t count = fit->system.path_count, size = 2 * count;
    double *matrix = fit->fitter->factor, gradient[2 * BP_MAX_GROUP], step[2 * BP_MAX_GROUP];
    for (size_t a = 0; a < count; a++) {
        size_t column = get_gain_column(fit, a);
        double complex correlation = terms->correlation[column] - fit->ridge * paths[a].gain;
        step[2 * a] = gradient[2 * a] = creal(correlation);
        step[2 * a + 1] = gradient[2 * a + 1] = cimag(correlation);
        for (size_t b = 0; b <= a; b++) {
            double complex product = terms->gram[column * fit->column_count + get_gain_column(fit, b)];
            double *block = matrix + 2 * (a * size + b);
            block[0] = block[size + 1] = a == b && count > 1
                                             ? bp_damp_diagonal(creal(product), bp_min_damping) + fit->ridge
                                             : creal(product);
            block[1] = -cimag(product);
            block[size] = cimag(product);
        }
    }
    if (!factor_matrix(matrix, size))
        return;
    bp_cholesky_solve(matrix, size, step);
    for (size_t a = 0; a < count; a++) {
        double complex change = CMPLX(step[2 * a], step[2 * a + 1]);
        paths[a].gain += change;
        for (size_t i = 0, column = get_gain_column(fit, a); i < fit->column_count; i++)
            terms->correlation[i] -= change * get_gram_entry(fit, terms, i, column);
    }
    /* The difference is only as accurate as the rounding of the cost. */
    terms->cost = bp_max(terms->cost - bp_dot(size, step, gradient), 1e-6 * terms->cost);
}

/* Computes `terms` at the best gains, and returns the cost at the gains given. */
static double evaluate_paths(const fit_problem *fit, bp_path_parameters *paths, bp_normal_terms *terms) {
    size_t count = fit->system.path_count;
    bp_atoms_set(&fit->fitter->atoms, fit->link, paths, count, true);
    fit->link->kernels->compute_normal_terms(fit->buffer, &fit->window, fit->fitter->atoms.atoms, count,
                                             fit->fitter->scratch, terms);
    for (size_t path = 0; path < count; path++)
        terms->cost += fit->ridge * bp_power(paths[path].gain);
    double cost = terms->cost;
    solve_gains(fit, paths, terms);
    return cost;
}

/* Re <path a, path b>. */
static double compute_cross_energy(const fit_problem *fit, size_t a, size_t b) {
    return creal(conj(fit->paths[a].gain) * fit->paths[b].gain *
                 get_gram_entry(fit, fit->terms, get_gain_column(fit, a), get_gain_column(fit, b)));
}

static bool is_gain(const fit_problem *fit, size_t unknown) {
    return unknown % fit->system.unknown_count < fit->link->path_layout.count[BP_UNKNOWN_GAIN];
}

/* Re(J^H J) and Re(J^H r) for the real unknowns, from the complex terms. */
static void form_normal_equations(fit_problem *fit) {
    const bp_path_layout *layout = &fit->link->path_layout;
    double complex scales[max_system_size];
    size_t columns[max_system_size], i = 0;
    for (size_t path = 0; path < fit->system.path_count; path++) {
        for (size_t unknown = 0; unknown < layout->unknown_count; unknown++, i++) {
            scales[i] = bp_get_column_scale(fit->link, &fit->paths[path], unknown);
            columns[i] = path * layout->column_count + bp_get_unknown_column(layout, unknown);
            const bp_complex *products = fit->terms->gram + columns[i] * fit->column_count;
            double *row = fit->system.normal + i * fit->system.size,
                   ridge = unknown < layout->count[BP_UNKNOWN_GAIN] ? fit->ridge : 0;
            fit->gradient[i] = creal(conj(scales[i]) *
                                     (fit->terms->correlation[columns[i]] - ridge * fit->paths[path].gain));
            for (size_t j = 0; j <= i; j++)
                row[j] = creal(conj(scales[i]) * scales[j] * products[columns[j]]);
            row[i] += ridge;
        }
        fit->energies[path] = compute_cross_energy(fit, path, path);
    }
}

/* Factors the equations with only the nonlinear parameters damped, which makes the step Kaufman's. Returns
 * the damping, raised if the factorisation needed it. */
static double factor_equations(fit_problem *fit, double damping) {
    constexpr int max_attempts = 12;
    size_t size = fit->system.size;
    double *matrix = fit->system.factor, gain_damping = bp_min_damping;
    for (int attempt = 0; attempt < max_attempts; attempt++, damping *= 10, gain_damping *= 10) {
        memcpy(matrix, fit->system.normal, size * size * sizeof *matrix);
        for (size_t i = 0; i < size; i++)
            matrix[i * size + i] =
                bp_damp_diagonal(matrix[i * size + i], is_gain(fit, i) ? gain_damping : damping);
        if (factor_matrix(matrix, size))
            break;
    }
    return damping;
}

/* Returns an estimate of the cost that further steps would remove. Leaves the undamped factor. */
static double run_levenberg_marquardt(fit_problem *fit, const bp_fit_options *options, double start_cost) {
    size_t count = fit->system.path_count;
    double damping = bp_min_damping, remaining = 0;
    for (int iteration = 0; iteration < bp_max_fit_iterations; iteration++) {
        damping = factor_equations(fit, damping);
        double cost = fit->terms->cost, predicted = bp_solve_step(&fit->system);
        double noise_power = bp_max((cost - predicted) / fit->sample_count,
                                    bp_rounding_fraction * fit->state->residual.energy);
        double tolerance = options->tolerance > 0
                               ? options->tolerance
                               : bp_max(bp_fit_tolerance * noise_power,
                                        options->relative_tolerance * (start_cost - cost + predicted));
        if (options->max_cost > 0 && bp_estimate_min_cost(&fit->system, cost, predicted) > options->max_cost)
            return predicted;
        bp_path_parameters trial[BP_MAX_GROUP];
        bool was_clamped = false;
        for (size_t path = 0; path < count; path++) {
            trial[path] = fit->paths[path];
            was_clamped |=
                !bp_move_path(fit->link, &trial[path], fit->step + path * fit->system.unknown_count);
        }
        remaining = bp_estimate_step_error(&fit->system, noise_power, damping, was_clamped);
        if (remaining < tolerance) {
            memcpy(fit->paths, trial, count * sizeof *trial);
            fit->terms->cost -= predicted;
            return remaining;
        }
        bp_normal_terms *next = &fit->fitter->terms[fit->terms == fit->fitter->terms];
        evaluate_paths(fit, trial, next);
        bool is_accepted = next->cost < cost;
        if (is_accepted) {
            memcpy(fit->paths, trial, count * sizeof *trial);
            fit->terms = next;
            form_normal_equations(fit);
        }
        /* A step that was shortened, or that gained far less than predicted, does not show convergence. */
        remaining = was_clamped && is_accepted ? cost - next->cost : bp_max(predicted, cost - next->cost);
        if (remaining < tolerance)
            break;
        damping = bp_update_damping(damping, is_accepted && cost - next->cost > predicted / 4);
    }
    factor_equations(fit, bp_min_damping);
    return remaining;
}

static void store_covariances(fit_problem *fit, bp_path_estimate *paths) {
    size_t size = fit->system.size, unknown_count = fit->system.unknown_count;
    double *factor = fit->system.factor, *inverse = fit->system.normal;
    if (size < min_lapack_size) {
        bp_cholesky_invert_factor(factor, size, inverse);
    } else {
        for (size_t i = 0; i < size; i++)
            factor[i * size + i] = 1 / factor[i * size + i];
        if (LAPACKE_dtrtri_work(LAPACK_COL_MAJOR, 'U', 'N', (int)size, factor, (int)size) != 0)
            return;
        for (size_t i = 0; i < size; i++)
            for (size_t j = 0; j <= i; j++)
                inverse[j * size + i] = factor[i * size + j];
    }
    for (size_t path = 0, first = 0; path < fit->system.path_count; path++, first += unknown_count)
        for (size_t i = 0; i < unknown_count; i++)
            for (size_t j = 0; j <= i; j++)
                paths[path].covariance[i][j] = paths[path].covariance[j][i] =
                    bp_compute_covariance(inverse, size, first + i, first + j);
}

static void store_results(fit_problem *fit, double remaining, double tolerance, bp_path_estimate *paths) {
    store_covariances(fit, paths);
    for (size_t a = 0; a < fit->system.path_count; a++) {
        double energy = bp_max(compute_cross_energy(fit, a, a), 1e-100), cross_energy = 0;
        for (size_t b = 0; b < fit->system.path_count; b++)
            cross_energy += b == a ? 0 : compute_cross_energy(fit, a, b);
        /* The ridge is proportional to the noise power, so its bias can be removed as that falls. */
        double bias_energy = bp_square(fit->ridge) * bp_power(fit->paths[a].gain) *
                             bp_get_path_variance(fit->link, &paths[a], BP_UNKNOWN_GAIN);
        paths[a].parameters = fit->paths[a];
        paths[a].energy = energy;
        paths[a].overlap = cross_energy / energy;
        paths[a].refit_gain_bound = bp_min(remaining + bias_energy, tolerance > 0 ? tolerance : INFINITY);
    }
}

bp_fit_result bp_fit_paths(const bp_clean_state *state, const bp_window *window, bp_path_estimate *paths,
                           size_t count, const bp_fit_options *options) {
    const bp_link *link = &state->estimator->link;
    const bp_residual *residual = &state->residual;
    size_t unknown_count = link->path_layout.unknown_count;
    fit_problem fit; /* not zeroed, which would take as long as a small fit */
    fit.state = state;
    fit.link = link;
    fit.fitter = state->fitter;
    fit.buffer = options->uses_taps ? &residual->taps : &residual->fit;
    fit.window = *window;
    fit.sample_count =
        (double)bp_min_size(window->count * link->layout.rows_per_vector * residual->active_channel_count,
                            residual->sample_count);
    /* The energies of the paths bound what they cancel. So this is the criterion's weight on them, times the
     * noise power. One path alone cannot cancel. */
    fit.ridge = count == 1
                    ? 0
                    : bp_compute_gain_weight(count) * bp_get_noise_power(state, paths->parameters.tap) *
                          (double)residual->sample_count / residual->energy;
    fit.column_count = count * link->path_layout.column_count;
    fit.system = (bp_path_equations){
        count,        unknown_count, count * unknown_count, fit.fitter->normal, fit.fitter->factor,
        fit.gradient, fit.step,      fit.energies};
    fit.terms = fit.fitter->terms;
    fit.paths[0] = paths[0].parameters;
    for (size_t path = 1; path < count; path++)
        fit.paths[path] = paths[path].parameters;

    double start_cost = evaluate_paths(&fit, fit.paths, fit.terms), remaining = 0;
    form_normal_equations(&fit);
    if (options->fits_gains_only)
        factor_equations(&fit, bp_min_damping);
    else
        remaining = run_levenberg_marquardt(&fit, options, start_cost);
    store_results(&fit, remaining, options->tolerance, paths);
    return (bp_fit_result){fit.terms->cost, start_cost - fit.terms->cost};
}
