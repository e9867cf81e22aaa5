#include "beam/shifters/kbest_nodes.h"

#include "simd/vector.h"

/* One lane per child of a parent. */
typedef float child_vec [[gnu::vector_size(4 * BP_BRANCH_COUNT), gnu::aligned(4), gnu::may_alias]];

/* Range in which the quantisation error is approximately linear in phase. */
constexpr float max_phase_error_rad = 1.5F;
/* Keeps the mask penalty finite for a node with almost no look gain. */
constexpr float min_reference = 0.1F;

BP_INLINE bp_vec add_interleaved(bp_vec a, bp_vec b) {
    return BP_SHUFFLE(a, b, BP_LANE_ZIP, 0) + BP_SHUFFLE(a, b, BP_LANE_ZIP, BP_LANES / 2);
}

BP_INLINE child_vec sum_lanes(const bp_vec parts[BP_BRANCH_COUNT]) {
    bp_vec sum = add_interleaved(add_interleaved(parts[0], parts[2]), add_interleaved(parts[1], parts[3]));
    if (BP_LANES > 8)
        sum += BP_SHUFFLE(sum, sum, BP_LANE_XOR, 8);
    if (BP_LANES > 4)
        sum += BP_SHUFFLE(sum, sum, BP_LANE_XOR, 4);
    return __builtin_shufflevector(sum, sum, 0, 1, 2, 3);
}

/* error = gain * derotation - 1, for the states around each parent's optimal phase. */
static void compute_child_errors(const bp_shifter *shifter, const bp_kbest_level *level,
                                 const bp_survivors *parents, const bp_children *children) {
    float bins = (float)shifter->bin_count,
          phase_cycles = (float)(level->phase_cycles - floor(level->phase_cycles)) + 1;
    const float *ideal = (const float *)parents->ideal_errors;
    uint32_t *ring_offsets = children->ring_offsets;
    size_t size = parents->count;
#pragma omp simd
    for (size_t i = 0; i < size; i++) {
        float error_rad = ideal[2 * i + 1] > -max_phase_error_rad ? ideal[2 * i + 1] : -max_phase_error_rad;
        float phase = phase_cycles + (error_rad < max_phase_error_rad ? error_rad : max_phase_error_rad) *
                                         (float)(0.5 / M_PI);
        ring_offsets[i] = (uint32_t)(int32_t)((phase - (float)(int32_t)phase) * bins);
    }
    float rotation_re = crealf(level->derotation), rotation_im = cimagf(level->derotation);
    for (size_t i = 0; i < size; i++) {
        uint32_t first = ring_offsets[i] = shifter->first_in_bin[ring_offsets[i] + 1];
        child_vec re = *(const child_vec *)(shifter->ring_re + first),
                  im = *(const child_vec *)(shifter->ring_im + first);
        ((child_vec *)children->error_re)[i] = re * rotation_re - im * rotation_im - 1;
        ((child_vec *)children->error_im)[i] = re * rotation_im + im * rotation_re;
    }
}

static void add_mask_penalty(const bp_kbest_levels *levels, const bp_kbest_level *level,
                             const bp_survivors *parents, const bp_children *children) {
    size_t stride = levels->lobe_stride, lobe_count = levels->lobe_count;
    const float *term_re = level->terms + levels->null_stride, *term_im = term_re + stride;
    for (size_t parent = 0; parent < parents->count; parent++) {
        size_t first = parent * BP_BRANCH_COUNT;
        const float *x = children->error_re + first, *y = children->error_im + first;
        const float *sum_re = parents->sums + parent * levels->row_size + levels->null_stride;
        child_vec limit = ((const child_vec *)children->references)[parent];
        for (int i = 0; i < BP_BRANCH_COUNT; i++)
            limit[i] = limit[i] > min_reference ? limit[i] : min_reference;
        limit *= limit;
        bp_vec costs[BP_BRANCH_COUNT] = {};
        for (size_t j = 0; j < lobe_count; j += BP_LANES) {
            bp_cvec sum = {bp_load(sum_re + j), bp_load(sum_re + stride + j)};
            bp_cvec term = {bp_load(term_re + j), bp_load(term_im + j)};
            bp_vec weight = bp_load(level->lobe_weights + j);
            for (int i = 0; i < BP_BRANCH_COUNT; i++) {
                bp_cvec lobe = bp_cvec_add_product(sum, term, (bp_cvec){bp_splat(x[i]), bp_splat(y[i])});
                bp_vec excess = lobe.re * lobe.re - limit[i] + lobe.im * lobe.im;
                excess = bp_select(excess > 0, excess, bp_splat(0));
                costs[i] += weight * excess * excess;
            }
        }
        /* A small relative excess in power is twice that in amplitude. */
        ((child_vec *)children->scores)[parent] += sum_lanes(costs) / (4 * limit * limit);
    }
}

static void update_references(const bp_kbest_level *level, const bp_survivors *parents,
                              const bp_children *children) {
    float term_re = crealf(level->look_term), term_im = cimagf(level->look_term);
    for (size_t parent = 0; parent < parents->count; parent++) {
        child_vec x = ((const child_vec *)children->error_re)[parent],
                  y = ((const child_vec *)children->error_im)[parent];
        child_vec magnitude = (1 + x) * (1 + x) + y * y;
        for (int i = 0; i < BP_BRANCH_COUNT; i++)
            magnitude[i] = sqrtf(magnitude[i]);
        ((child_vec *)children->references)[parent] =
            parents->references[parent] + term_re * x - term_im * y + level->taper_term * (magnitude - 1);
    }
}

static void expand_nodes(const bp_kbest_levels *levels, const bp_kbest_level *level,
                         const bp_survivors *parents, const bp_children *children) {
    const bp_shifter *shifter = levels->model->shifter;
    child_vec duplicate_penalty; /* state_count may be less than BP_BRANCH_COUNT */
    for (size_t i = 0; i < BP_BRANCH_COUNT; i++)
        duplicate_penalty[i] = i < shifter->state_count ? 0 : INFINITY;
    compute_child_errors(shifter, level, parents, children);
    const bp_kbest_level level_copy = *level;
    for (size_t parent = 0; parent < parents->count; parent++) {
        float ideal_x = crealf(parents->ideal_errors[parent]),
              ideal_y = cimagf(parents->ideal_errors[parent]);
        child_vec x = ((const child_vec *)children->error_re)[parent],
                  y = ((const child_vec *)children->error_im)[parent];
        child_vec phase_error = y + level_copy.cross_term * x - ideal_y, amplitude_error = x - ideal_x;
        child_vec cost = (parents->costs[parent] - level_copy.offset_weight * ideal_x * ideal_x) +
                         level_copy.phase_weight * phase_error * phase_error +
                         level_copy.amplitude_weight * amplitude_error * amplitude_error;
        ((child_vec *)children->costs)[parent] = cost;
        ((child_vec *)children->scores)[parent] = cost + duplicate_penalty;
    }
    if (levels->lobe_count > 0) {
        update_references(level, parents, children);
        add_mask_penalty(levels, level, parents, children);
    }
}

BP_INLINE size_t count_below(size_t count, const float *scores, float limit) {
    bp_mask below = {};
    for (size_t i = 0; i < count; i += BP_LANES)
        below -= bp_load(scores + i) < limit;
    return (size_t)bp_lane_sum(__builtin_convertvector(below, bp_vec));
}

/* Bisects on the bit pattern, which is monotonic for positive floats, to find a threshold at any scale. */
static size_t select_best(size_t count, float *scores, float limit, size_t max_count, uint32_t *selected) {
    typedef union {
        float value;
        uint32_t bits;
    } float_bits;
    bp_store(scores + count, bp_splat(INFINITY));
    float_bits low = {}, high = {limit};
    size_t found = count_below(count, scores, limit);
    if (found > max_count) {
        for (found = 0; found < max_count - max_count / 16 && high.bits - low.bits > 1;) {
            float_bits middle = {.bits = low.bits + (high.bits - low.bits) / 2};
            size_t below = count_below(count, scores, middle.value);
            if (below > max_count) {
                high = middle;
            } else {
                low = middle;
                found = below;
            }
        }
        limit = found > 0 ? low.value : high.value;
    }
    found = 0;
    for (size_t i = 0; i < count; i++) {
        selected[found] = (uint32_t)i;
        found += scores[i] < limit;
    }
    return bp_min_size(found, max_count);
}

static void update_survivors(const bp_kbest_levels *levels, const bp_kbest_level *level,
                             const bp_survivors *parents, const bp_children *children,
                             const uint32_t *selected, const bp_survivors *next) {
    size_t null_stride = levels->null_stride, lobe_stride = levels->lobe_stride, row_size = levels->row_size;
    size_t null_size = levels->null_size, lobe_count = levels->lobe_count;
    const float *terms = level->terms, *phase_terms = level->phase_terms;
    const float *ideal_x = level[1].ideal_x, *ideal_y = level[1].ideal_y;
    const bp_survivors current = *parents, out = *next;
    const bp_children children_copy = *children;
    for (size_t i = 0; i < out.count; i++) {
        size_t child = selected[i];
        const float *from = current.sums + child / BP_BRANCH_COUNT * row_size;
        float *to = out.sums + i * row_size;
        bp_cvec error = {bp_splat(children_copy.error_re[child]), bp_splat(children_copy.error_im[child])},
                ideal = {};
        for (size_t j = 0; j < null_size; j += BP_LANES) {
            bp_vec sum =
                bp_load(from + j) + error.re * bp_load(terms + j) + error.im * bp_load(phase_terms + j);
            bp_store(to + j, sum);
            ideal.re += sum * bp_load(ideal_x + j);
            ideal.im += sum * bp_load(ideal_y + j);
        }
        for (size_t j = null_stride; j < null_stride + lobe_count; j += BP_LANES) {
            bp_cvec sum =
                bp_cvec_add_product((bp_cvec){bp_load(from + j), bp_load(from + lobe_stride + j)}, error,
                                    (bp_cvec){bp_load(terms + j), bp_load(terms + lobe_stride + j)});
            bp_store(to + j, sum.re);
            bp_store(to + lobe_stride + j, sum.im);
        }
        out.ideal_errors[i] = bp_cvec_sum(ideal);
        out.costs[i] = children_copy.costs[child];
        out.references[i] = children_copy.references[child];
    }
}

BP_DEFINE_KERNELS(bp_kbest_kernels) = {expand_nodes, select_best, update_survivors};
