#include "beam/scan/peak_refinement.h"

#include "simd/vector.h"

/* Alternating projections converge slowly where two boundaries meet at an acute angle. */
constexpr int max_projections = 12;

constexpr float boundary_tolerance = 1e-5F; /* relative to the radius */
constexpr float rounding_error = 4e-7F;
constexpr float boundary_range = 1.5F; /* grid steps; a nearer candidate follows the boundary */
constexpr float min_move = 0.01F;      /* grid steps */
constexpr float max_move = 2;          /* stencil spacings */

typedef struct vec_pair {
    bp_vec x, y;
} vec_pair;

BP_INLINE vec_pair load_pair(const bp_points *points, size_t first) {
    return (vec_pair){bp_load(points->x + first), bp_load(points->y + first)};
}

BP_INLINE void store_pair(const bp_points *points, size_t first, vec_pair value) {
    bp_store(points->x + first, value.x);
    bp_store(points->y + first, value.y);
}

BP_INLINE vec_pair splat_pair(const float value[2]) {
    return (vec_pair){bp_splat(value[0]), bp_splat(value[1])};
}

BP_INLINE vec_pair select_pair(bp_mask condition, vec_pair yes, vec_pair no) {
    return (vec_pair){bp_select(condition, yes.x, no.x), bp_select(condition, yes.y, no.y)};
}

/* In 1-D y is zero, and square roots would be a large fraction of the scan's run time. */
BP_INLINE bp_vec compute_length(const bp_region *region, bp_vec x, bp_vec y) {
    return region->dimensions == 1 ? bp_vec_abs(x) : bp_vec_sqrt(x * x + y * y);
}

BP_INLINE bool is_any_set(bp_mask flags) { return bp_lane_sum(__builtin_convertvector(flags, bp_vec)) != 0; }

/* Distance of `point` from the boundary's centre, scaled to 1 on the boundary. Also writes the `normal`. */
BP_INLINE bp_vec compute_radial_distance(const bp_region *region, const bp_boundary *boundary, vec_pair point,
                                         vec_pair *normal) {
    bp_vec x = (point.x - boundary->centre[0]) * (1 / boundary->radius[0]);
    bp_vec y = (point.y - boundary->centre[1]) * (1 / boundary->radius[1]),
           distance = compute_length(region, x, y);
    *normal = (vec_pair){bp_select(x < 0, bp_splat(-1), bp_splat(1)), bp_splat(0)};
    if (region->dimensions == 2)
        *normal = select_pair(distance > 0, (vec_pair){x / distance, y / distance}, *normal);
    return distance;
}

/* Alternating projections on the first `count` lanes. Returns the lanes that did not converge. */
BP_INLINE bp_mask project_into_region(const bp_region *region, size_t count, vec_pair *point) {
    bp_mask moved = {};
    for (int i = 0; i < max_projections; i++) {
        moved = (bp_mask){};
        for (const bp_boundary *boundary = region->boundaries;
             boundary < region->boundaries + region->boundary_count; boundary++) {
            vec_pair normal;
            float tolerance =
                boundary_tolerance + rounding_error / (float)bp_min(boundary->radius[0], boundary->radius[1]);
            bp_mask is_outside =
                (compute_radial_distance(region, boundary, *point, &normal) - 1) * boundary->outward <
                -tolerance;
            vec_pair projected = {boundary->centre[0] + boundary->radius[0] * normal.x,
                                  boundary->centre[1] + boundary->radius[1] * normal.y};
            *point = select_pair(is_outside, projected, *point);
            moved |= is_outside & (bp_lane_indices() < (float)count);
        }
        if (!is_any_set(moved))
            break;
    }
    return moved;
}

static void project_points(const bp_region *region, const bp_points *points) {
    for (size_t i = 0; i < points->count; i += BP_LANES) {
        vec_pair original = load_pair(points, i), point = original;
        bp_mask is_rejected = project_into_region(region, points->count - i, &point);
        is_rejected |= compute_length(region, (point.x - original.x) / region->step[0],
                                      (point.y - original.y) / region->step[1]) > 1;
        store_pair(points, i, point);
        bp_store(points->power + i, bp_select(is_rejected, bp_splat(0), bp_splat(1)));
    }
}

/* A lobe adjacent to the main lobe can be narrower than a grid step, so the two points nearest a boundary
 * suppress a neighbour only if they exceed it by edge_margin. */
BP_INLINE bp_mask is_line_peak(const float *power) {
    constexpr float edge_margin = 1.15F;
    bp_vec centre = bp_load(power);
    bp_mask is_suppressed = {};
    for (int side = -1; side <= 1; side += 2) {
        bp_mask is_near_edge = (bp_load(power + 2 * side) < 0) | (bp_load(power + 3 * side) < 0);
        is_suppressed |= bp_load(power + side) > bp_select(is_near_edge, edge_margin * centre, centre);
    }
    return ~is_suppressed;
}

/* The crest of a ridge may pass between grid points, so one higher neighbour is allowed. */
BP_INLINE bp_mask is_plane_peak(const float *power, size_t column_count) {
    const size_t offsets[] = {1, column_count, column_count - 1, column_count + 1};
    bp_vec centre = bp_load(power);
    bp_mask higher_count = {};
    for (size_t i = 0; i < BP_COUNT(offsets); i++)
        higher_count -= (bp_load(power - offsets[i]) >= centre) + (bp_load(power + offsets[i]) > centre);
    return higher_count <= 1;
}

static void flag_peaks(const bp_region *region, size_t cell_count, size_t column_count, const float *power,
                       float min_ratio, int32_t *flags) {
    bp_vec max_power = {};
    for (size_t i = 0; i < cell_count; i += BP_LANES)
        max_power = bp_vec_max(bp_load(power + i), max_power);
    float threshold = min_ratio * bp_lane_max(max_power);
    for (size_t i = 0; i < cell_count; i += BP_LANES) {
        bp_mask is_peak =
            region->dimensions == 1 ? is_line_peak(power + i) : is_plane_peak(power + i, column_count);
        is_peak &= bp_load(power + i) > threshold;
        memcpy(flags + i, &is_peak, sizeof is_peak);
    }
}

/* Local coordinates at a point: radial and tangential near a boundary, otherwise those of the space. */
typedef struct local_frame {
    vec_pair origin;
    vec_pair unit; /* one stencil spacing in each coordinate */
    bp_mask has_boundary;
    vec_pair centre, radius, normal;
    bp_vec distance, outward;
} local_frame;

BP_INLINE local_frame build_local_frame(const bp_region *region, const bp_peak_candidates *candidates,
                                        size_t first) {
    local_frame local = {load_pair(&candidates->points, first), .unit = splat_pair(region->step)};
    bp_vec nearest = bp_splat(boundary_range), spacing = bp_load(candidates->spacing + first);
    for (const bp_boundary *boundary = region->boundaries;
         boundary < region->boundaries + region->boundary_count; boundary++) {
        vec_pair normal;
        float x = boundary->radius[0] / region->step[0], y = boundary->radius[1] / region->step[1];
        bp_vec distance = compute_radial_distance(region, boundary, local.origin, &normal);
        bp_vec radial = compute_length(region, normal.x * x, normal.y * y);
        bp_vec tangential =
            region->dimensions == 1 ? radial : compute_length(region, normal.y * x, normal.x * y);
        bp_vec steps = bp_vec_abs(distance - 1) * radial;
        bp_mask is_nearest = steps < nearest;
        nearest = bp_select(is_nearest, steps, nearest);
        local.has_boundary |= is_nearest;
        local.unit = select_pair(is_nearest, (vec_pair){1 / radial, 1 / tangential}, local.unit);
        local.centre = select_pair(is_nearest, splat_pair(boundary->centre), local.centre);
        local.radius = select_pair(is_nearest, splat_pair(boundary->radius), local.radius);
        local.normal = select_pair(is_nearest, normal, local.normal);
        local.distance = bp_select(is_nearest, distance, local.distance);
        local.outward = bp_select(is_nearest, bp_splat(boundary->outward), local.outward);
    }
    local.unit = (vec_pair){local.unit.x * spacing, local.unit.y * spacing};
    return local;
}

/* The point at the local coordinates `move`. */
BP_INLINE vec_pair convert_from_local(const bp_region *region, const local_frame *local, vec_pair move) {
    bp_vec a = move.x * local->unit.x, b = move.y * local->unit.y;
    bp_vec scale = local->distance + a;
    if (region->dimensions == 2)
        scale /= bp_vec_sqrt(1 + b * b);
    vec_pair curved = {local->centre.x + local->radius.x * scale * (local->normal.x - b * local->normal.y),
                       local->centre.y + local->radius.y * scale * (local->normal.y + b * local->normal.x)};
    return select_pair(local->has_boundary, curved, (vec_pair){local->origin.x + a, local->origin.y + b});
}

static const float stencil[BP_STENCIL_SIZE][2] = {{0, 0}, {1, 0}, {-1, 0}, {0, 1}, {0, -1}, {1, 1}};

BP_INLINE size_t get_stencil_size(const bp_region *region) {
    return region->dimensions == 1 ? 3 : BP_STENCIL_SIZE;
}

static void build_stencils(const bp_region *region, const bp_peak_candidates *candidates,
                           bp_points *stencils) {
    size_t count = 0;
    for (size_t i = 0; i < candidates->points.count; i += BP_LANES) {
        local_frame local = build_local_frame(region, candidates, i);
        for (size_t k = 0; k < get_stencil_size(region); k++, count += BP_LANES)
            store_pair(stencils, count, convert_from_local(region, &local, splat_pair(stencil[k])));
    }
    stencils->count = count;
}

/* The t that maximises gradient t + curvature t^2 / 2 subject to |t| <= max_move. */
BP_INLINE bp_vec maximise_parabola(bp_vec gradient, bp_vec curvature) {
    bp_vec limited_move = bp_select(gradient > 0, bp_splat(max_move),
                                    bp_select(gradient < 0, bp_splat(-max_move), bp_splat(0)));
    return bp_select(bp_vec_abs(gradient) < -curvature * max_move, -gradient / curvature, limited_move);
}

static void refine_peaks(const bp_region *region, const bp_points *stencils,
                         const bp_peak_candidates *candidates) {
    for (size_t i = 0; i < candidates->points.count; i += BP_LANES) {
        bp_vec f[BP_STENCIL_SIZE];
        for (size_t k = 0; k < get_stencil_size(region); k++)
            f[k] = bp_load(stencils->power + i * get_stencil_size(region) + k * BP_LANES);
        vec_pair gradient = {(f[1] - f[2]) / 2, {}}, curvature = {f[1] + f[2] - 2 * f[0], {}};
        bp_vec cross_term = {}, coupling = {};
        if (region->dimensions == 2) {
            gradient.y = (f[3] - f[4]) / 2;
            curvature.y = f[3] + f[4] - 2 * f[0];
            cross_term = f[5] - f[1] - f[3] + f[0];
            coupling = bp_select((curvature.y < 0) & (curvature.x * curvature.y > cross_term * cross_term),
                                 cross_term / curvature.y, coupling);
        }
        local_frame local = build_local_frame(region, candidates, i);
        bp_vec boundary_distance = (1 - local.distance) / local.unit.x;
        vec_pair move = {
            maximise_parabola(gradient.x - coupling * gradient.y, curvature.x - coupling * cross_term), {}};
        bp_mask is_on_boundary = local.has_boundary & ((move.x - boundary_distance) * local.outward < 0);
        move.x = bp_select(is_on_boundary, boundary_distance, move.x);
        if (region->dimensions == 2)
            move.y = maximise_parabola(gradient.y + cross_term * move.x, curvature.y);
        vec_pair point = convert_from_local(region, &local, move);
        bp_mask is_infeasible = project_into_region(region, candidates->points.count - i, &point);
        point = select_pair(is_infeasible, local.origin, point);
        store_pair(&candidates->points, i, point);
        /* In a corner, projection onto the other boundary may have cancelled the move. */
        bp_mask has_moved = (bp_vec_abs(point.x - local.origin.x) > min_move * region->step[0]) |
                            (bp_vec_abs(point.y - local.origin.y) > min_move * region->step[1]);
        bp_mask left_stencil = has_moved & ((bp_vec_abs(move.x) > 1) | (bp_vec_abs(move.y) > 1));
        memcpy(candidates->left_stencil + i, &left_stencil, sizeof left_stencil);
        memcpy(candidates->is_on_boundary + i, &is_on_boundary, sizeof is_on_boundary);
    }
}

/* Branch-free rank sort. Powers are compared as integers, so ranks are unique even if one is NaN. */
static void sort_by_power(const bp_points *points, uint32_t *order) {
    size_t count = points->count;
    for (size_t first = 0; first < count; first += BP_LANES) {
        bp_mask bits = (bp_mask)bp_load(points->power + first), ranks = {};
        bp_mask indices = __builtin_convertvector(bp_lane_indices(), bp_mask) + (int32_t)first;
        for (size_t i = 0; i < count; i++) {
            bp_mask other = (bp_mask)bp_splat(points->power[i]);
            ranks -= (other > bits) | ((other == bits) & ((int32_t)i < indices));
        }
        for (size_t lane = 0; lane < bp_min_size(BP_LANES, count - first); lane++)
            order[ranks[lane]] = (uint32_t)(first + lane);
    }
}

BP_DEFINE_KERNELS(bp_peak_kernels) = {project_points, flag_peaks, build_stencils, refine_peaks,
                                      sort_by_power};
