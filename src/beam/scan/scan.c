#include "beam/scan/scan.h"

#include "beam/scan/peak_refinement.h"
#include <string.h>

constexpr int max_cells = 1 << 21;
constexpr int max_iterations = 8;
constexpr int max_corners = 4;

/* Grid points per sidelobe width, which is typically 1 / aperture. */
constexpr double line_density = 8;
constexpr double plane_density = 4;
/* Limits for small arrays. The equidistant projection does not compress angles near its edge. */
constexpr double max_cosine_step = 0.08;
constexpr double max_sphere_step = 0.16;
constexpr double max_pattern_step = 0.03;
/* The grid point nearest to a peak has at least this fraction of its power. */
constexpr double straddle_loss = 0.5;
/* Stencil spacings, in grid steps. */
constexpr float initial_spacing = 0.5F;
constexpr float final_spacing = 0.2F;
/* Candidates within this many grid steps are on the same peak. */
constexpr double merge_distance = 0.25;

struct bp_scan {
    const bp_peak_kernels *kernels;
    bp_pattern_evaluator evaluator;
    bp_region region;
    bp_points corners; /* intersections of the two boundaries */

    double step[2];
    size_t column_count, row_count; /* of cells, including an empty border */
    bp_points grid;                 /* one point per cell in the region */
    uint32_t *cell_indices;
    float *cell_power;
    int32_t *flags; /* peak flags; during refinement, the last candidate in each cell */

    size_t max_peaks, max_candidates;
    bp_points starts, stencils, maxima;
    bp_peak_candidates candidates;
    bool *is_boundary_maximum;
    uint32_t *order;
    bp_lobe *peaks;
};

static void choose_grid(const bp_manifold *manifold, double step[2], double cells[2]) {
    double visible_radius = manifold->resolves_sphere ? M_PI : 1;
    double max_step = manifold->array.pattern     ? max_pattern_step
                      : manifold->resolves_sphere ? max_sphere_step
                                                  : max_cosine_step;
    for (int axis = 0; axis < 2; axis++) {
        double extent = manifold->extent[manifold->resolves_sphere ? 0 : axis];
        double density =
            bp_max((manifold->dimensions == 1 ? line_density : plane_density) * extent, 1 / max_step);
        double half = ceil(visible_radius * density);
        step[axis] = visible_radius / half;
        cells[axis] = (size_t)axis < manifold->dimensions ? 2 * half + 3 : 1;
    }
}

bool bp_scan_is_possible(const bp_manifold *manifold) {
    double step[2], cells[2];
    choose_grid(manifold, step, cells);
    return cells[0] * cells[1] <= max_cells;
}

/* Number of padding cells that the kernels read before and after the grid. */
static size_t get_margin(const bp_scan *scan) {
    return (scan->row_count > 1 ? scan->column_count : 0) + 2 * BP_MAX_LANES;
}

bp_scan *bp_scan_create(const bp_manifold *manifold, size_t max_peaks, bp_arena *arena) {
    /* In 2-D, several grid points converge to each peak. */
    size_t capacity = bp_round_up(manifold->dimensions == 1 ? max_peaks : 3 * max_peaks, BP_MAX_LANES);
    bp_scan scan = {.kernels = bp_peak_kernels_for(bp_get_best_isa()),
                    .max_peaks = max_peaks,
                    .max_candidates = capacity,
                    .starts = bp_points_create(2 * capacity, arena),
                    .stencils = bp_points_create(BP_STENCIL_SIZE * capacity, arena),
                    .corners = bp_points_create(max_corners, arena),
                    .maxima = bp_points_create(capacity + max_corners, arena),
                    .candidates = {bp_points_create(capacity, arena), BP_NEW(arena, float, capacity),
                                   BP_NEW(arena, int32_t, capacity), BP_NEW(arena, int32_t, capacity)},
                    .is_boundary_maximum = BP_NEW(arena, bool, capacity + max_corners),
                    .order = BP_NEW(arena, uint32_t, (2 * capacity)),
                    .peaks = BP_NEW(arena, bp_lobe, max_peaks)};
    double cells[2];
    choose_grid(manifold, scan.step, cells);
    if (bp_scan_is_possible(manifold)) {
        scan.column_count = (size_t)cells[0];
        scan.row_count = (size_t)cells[1];
    }
    size_t cell_count = scan.column_count * scan.row_count;
    scan.grid = bp_points_create(cell_count, arena);
    scan.cell_indices = BP_NEW(arena, uint32_t, cell_count);
    scan.cell_power = BP_NEW(arena, float, cell_count + 2 * get_margin(&scan));
    scan.flags = BP_NEW(arena, int32_t, cell_count + BP_MAX_LANES);
    bp_evaluator_create(&scan.evaluator, manifold, cell_count, arena);
    return bp_arena_copy(arena, &scan, 1, sizeof scan);
}

const double *bp_scan_get_step(const bp_scan *scan) { return scan->step; }

static bool is_same_grid(const bp_direction_space *old, const bp_direction_space *space, bool has_mainlobe) {
    double change =
        has_mainlobe ? fabs(old->look[0] - space->look[0]) + fabs(old->look[1] - space->look[1]) : 0;
    for (int i = 0; i < 9; i++)
        change += fabs(old->basis[i / 3][i % 3] - space->basis[i / 3][i % 3]);
    return change == 0;
}

static void set_boundaries(bp_scan *scan, const bp_direction_space *space, const double mainlobe[2]) {
    bp_region *region = &scan->region;
    *region = (bp_region){space->dimensions, .boundary_count = mainlobe ? 2 : 1,
                          .boundaries = {{.outward = -1}, {.outward = 1}}};
    for (int axis = 0; axis < 2; axis++) {
        region->step[axis] = (float)scan->step[axis];
        region->boundaries[0].radius[axis] = (float)bp_get_visible_radius(space);
        region->boundaries[1].centre[axis] = (float)space->look[axis];
        if (mainlobe)
            region->boundaries[1].radius[axis] =
                (float)(bp_covers_sphere(space) ? 2 * asin(bp_min(mainlobe[axis] / 2, 1)) : mainlobe[axis]);
    }
}

/* Writes the `point` at `angle` on the main-lobe boundary, and returns whether it is visible. */
static bool is_boundary_visible(const bp_direction_space *space, const double mainlobe[2], double angle,
                                double point[2]) {
    point[0] = space->look[0] + mainlobe[0] * cos(angle);
    point[1] = space->look[1] + mainlobe[1] * sin(angle);
    return bp_square(point[0]) + bp_square(point[1]) <= 1;
}

/* Finds the corners by bisection: the maximum is often in one too acute for the grid or the refinement. */
static void find_corners(bp_scan *scan, const bp_direction_space *space, const double mainlobe[2]) {
    constexpr int arc_count = 128;
    constexpr int bisection_steps = 20;
    const double arc = 2 * M_PI / arc_count;
    bp_points *corners = &scan->corners;
    corners->count = 0;
    if (!mainlobe || space->dimensions == 1 || bp_covers_sphere(space) ||
        hypot(space->look[0], space->look[1]) + bp_max(mainlobe[0], mainlobe[1]) < 1)
        return;
    double point[2];
    bool was_visible = is_boundary_visible(space, mainlobe, 0, point);
    for (int i = 1; i <= arc_count && corners->count < max_corners; i++) {
        double angle = i * arc, step = arc;
        if (is_boundary_visible(space, mainlobe, angle, point) == was_visible)
            continue;
        for (int j = 0; j < bisection_steps; j++) {
            step /= 2;
            angle += is_boundary_visible(space, mainlobe, angle, point) == was_visible ? step : -step;
        }
        corners->x[corners->count] = (float)point[0];
        corners->y[corners->count++] = (float)point[1];
        was_visible = !was_visible;
    }
}

/* Cells just outside the region are projected onto its boundary, so that the boundary is sampled too. */
static void build_grid(bp_scan *scan) {
    bp_points *grid = &scan->grid;
    size_t columns = scan->column_count, rows = scan->row_count, border = rows > 1, kept = 0;
    grid->count = 0;
    for (size_t row = border; row + border < rows; row++)
        for (size_t column = 1; column + 1 < columns; column++) {
            grid->x[grid->count] = (float)(((double)column - (double)(columns - 1) / 2) * scan->step[0]);
            grid->y[grid->count] = (float)(((double)row - (double)(rows - 1) / 2) * scan->step[1]);
            scan->cell_indices[grid->count++] = (uint32_t)(row * columns + column);
        }
    scan->kernels->project_points(&scan->region, grid);
    for (size_t i = 0; i < grid->count; i++) {
        grid->x[kept] = grid->x[i];
        grid->y[kept] = grid->y[i];
        scan->cell_indices[kept] = scan->cell_indices[i];
        kept += grid->power[i] > 0;
    }
    grid->count = kept;
    for (size_t i = 0; i < rows * columns + 2 * get_margin(scan); i++)
        scan->cell_power[i] = -1;
}

void bp_scan_set_region(bp_scan *scan, const bp_direction_space *space, const double mainlobe[2]) {
    if (scan->region.boundary_count > 0 && is_same_grid(&scan->evaluator.space, space, mainlobe != nullptr))
        return;
    set_boundaries(scan, space, mainlobe);
    find_corners(scan, space, mainlobe);
    build_grid(scan);
    bp_evaluator_set_space(&scan->evaluator, space, &scan->grid);
}

static void copy_point(const bp_points *source, size_t from, const bp_points *destination, size_t to) {
    destination->x[to] = source->x[from];
    destination->y[to] = source->y[from];
    destination->power[to] = source->power[from];
}

/* Copies `starts` to `candidates`, keeping the highest max_candidates. */
static void select_candidates(bp_scan *scan) {
    bp_points *candidates = &scan->candidates.points;
    bool is_over_capacity = scan->starts.count > scan->max_candidates;
    if (is_over_capacity)
        scan->kernels->sort_by_power(&scan->starts, scan->order);
    candidates->count = bp_min_size(scan->starts.count, scan->max_candidates);
    for (size_t i = 0; i < candidates->count; i++) {
        copy_point(&scan->starts, is_over_capacity ? scan->order[i] : i, candidates, i);
        scan->candidates.spacing[i] = initial_spacing;
    }
}

static void find_grid_peaks(bp_scan *scan, double min_ratio) {
    const bp_points *grid = &scan->grid, *candidates = &scan->candidates.points;
    float *cells = scan->cell_power + get_margin(scan), threshold = 0;
    bp_evaluate_pattern(&scan->evaluator, grid);
    for (size_t i = 0; i < grid->count; i++)
        cells[scan->cell_indices[i]] = grid->power[i];
    scan->kernels->flag_peaks(&scan->region, scan->row_count * scan->column_count, scan->column_count, cells,
                              (float)(straddle_loss * min_ratio), scan->flags);
    size_t count = 0;
    for (size_t i = 0; i < grid->count; i++) {
        if (!scan->flags[scan->cell_indices[i]] || !(grid->power[i] > threshold))
            continue;
        copy_point(grid, i, &scan->starts, count++);
        if (count < 2 * scan->max_candidates)
            continue;
        scan->starts.count = count;
        select_candidates(scan);
        for (count = 0; count < candidates->count; count++)
            copy_point(candidates, count, &scan->starts, count);
        threshold = candidates->power[count - 1];
    }
    scan->starts.count = count;
    select_candidates(scan);
}

/* Whether candidate `index` duplicates one of the first `count`. If not, marks its cell with `count`. */
static bool is_duplicate(bp_scan *scan, size_t index, size_t count) {
    const bp_points *points = &scan->candidates.points;
    double point[2] = {points->x[index], points->y[index]};
    double column = bp_clamp(point[0] / scan->step[0] + (double)scan->column_count / 2, 0,
                             (double)scan->column_count - 1);
    double row =
        bp_clamp(point[1] / scan->step[1] + (double)scan->row_count / 2, 0, (double)scan->row_count - 1);
    int32_t *cell_owner = &scan->flags[(size_t)row * scan->column_count + (size_t)column];
    size_t other = (size_t)*cell_owner;
    if (other < count &&
        bp_compute_squared_steps(scan->step, point, (double[]){points->x[other], points->y[other]}) <
            bp_square(merge_distance))
        return true;
    *cell_owner = (int32_t)count;
    return false;
}

/* Each iteration fits a quadratic at every candidate, and moves converged candidates to `maxima`. */
static void refine_candidates(bp_scan *scan) {
    bp_peak_candidates *candidates = &scan->candidates;
    for (scan->maxima.count = 0; scan->maxima.count < scan->corners.count; scan->maxima.count++) {
        scan->is_boundary_maximum[scan->maxima.count] = true;
        copy_point(&scan->corners, scan->maxima.count, &scan->maxima, scan->maxima.count);
    }
    for (int iteration = 0; candidates->points.count > 0; iteration++) {
        scan->kernels->build_stencils(&scan->region, candidates, &scan->stencils);
        bp_evaluate_pattern(&scan->evaluator, &scan->stencils);
        scan->kernels->refine_peaks(&scan->region, &scan->stencils, candidates);
        size_t active_count = 0;
        for (size_t i = 0; i < candidates->points.count; i++) {
            /* In 1-D, one parabola at this spacing is already accurate to 0.001 dB. */
            bool is_near = !candidates->left_stencil[i];
            bool is_fine = scan->region.dimensions == 1 || candidates->spacing[i] == final_spacing;
            if ((is_near && is_fine) || iteration + 1 == max_iterations) {
                scan->is_boundary_maximum[scan->maxima.count] = candidates->is_on_boundary[i];
                copy_point(&candidates->points, i, &scan->maxima, scan->maxima.count++);
            } else if (!is_duplicate(scan, i, active_count)) {
                candidates->spacing[active_count] =
                    is_near || iteration >= max_iterations / 2 ? final_spacing : candidates->spacing[i];
                copy_point(&candidates->points, i, &candidates->points, active_count++);
            }
        }
        candidates->points.count = active_count;
    }
}

/* Sorts and deduplicates. Duplicates have nearly equal powers, so they are close in the sorted list. */
static size_t list_peaks(bp_scan *scan) {
    constexpr double duplicate_power_ratio = 1.05;
    const bp_points *maxima = &scan->maxima;
    bp_evaluate_pattern(&scan->evaluator, maxima);
    scan->kernels->sort_by_power(maxima, scan->order);
    size_t count = 0;
    for (const uint32_t *index = scan->order; index < scan->order + maxima->count && count < scan->max_peaks;
         index++) {
        bp_lobe peak = {
            {maxima->x[*index], maxima->y[*index]}, maxima->power[*index], scan->is_boundary_maximum[*index]};
        bool is_new = true;
        for (size_t i = count;
             i-- > 0 && is_new && scan->peaks[i].power < duplicate_power_ratio * peak.power;)
            is_new = bp_compute_squared_steps(scan->step, peak.point, scan->peaks[i].point) >
                     bp_square(merge_distance);
        if (is_new)
            scan->peaks[count++] = peak;
    }
    return count;
}

size_t bp_scan_find_peaks(bp_scan *scan, const bp_pattern_weights *pattern, double min_ratio,
                          const bp_lobe **peaks) {
    bp_evaluator_set_weights(&scan->evaluator, pattern);
    find_grid_peaks(scan, min_ratio);
    refine_candidates(scan);
    *peaks = scan->peaks;
    return list_peaks(scan);
}
