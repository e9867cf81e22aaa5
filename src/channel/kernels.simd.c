/* Each column of a path's Jacobian is a s + b s', with s its pulse shape and s' = ds/dtau. Sums over rows
 * therefore involve only s and s', and the chain rule is applied once per channel. */
#include "channel/shapes.h"

BP_INLINE size_t advance_index(const bp_sample_axis *axis, size_t index) {
    return index + BP_MAX_LANES < bp_get_plane_size(axis) ? index + BP_MAX_LANES : 0;
}

BP_INLINE void add_atoms_inline(const bp_channel_buffer *buffer, const bp_window *window,
                                const bp_atom *atoms, size_t count, bool are_taps) {
    bp_sample_axis axis = *buffer->axis; /* a copy, which the stores below cannot alias */
    peak_region regions[BP_ATOM_BATCH_SIZE];
    for (size_t a = 0; a < count; a++)
        regions[a] = find_peak_region(buffer, &atoms[a]);
    for (size_t lane = 0; lane < bp_count_lanes(buffer->layout); lane += BP_LANES) {
        vector_slice slice = get_slice(buffer, lane);
        slice.rows = &axis;
        for (const bp_atom *atom = atoms; atom < atoms + count; atom++) {
            atom_state path = prepare_atom(&slice, atom, are_taps);
            peak_region region = regions[atom - atoms];
            for (size_t remaining = window->count, index = window->first * BP_MAX_LANES; remaining > 0;
                 remaining--, index = advance_index(&axis, index)) {
                bp_cvec sum = {bp_load(slice.re + index), bp_load(slice.im + index)};
                sum = add_path(sum, path.coefficient,
                               compute_shape(&slice, atom, &path, region, index, are_taps), are_taps);
                bp_store(slice.re + index, sum.re);
                bp_store(slice.im + index, sum.im);
            }
        }
    }
}

static void add_atoms(const bp_channel_buffer *buffer, const bp_window *window, const bp_atom *atoms,
                      size_t count) {
    if (buffer->axis->are_taps)
        add_atoms_inline(buffer, window, atoms, count, true);
    else
        add_atoms_inline(buffer, window, atoms, count, false);
}

/* The scratch of compute_normal_terms, packed for the number of atoms so that a small fit stays in cache. */
typedef struct accumulators {
    peak_region regions[BP_MAX_GROUP];
    bp_cvec *residual, (*shapes)[BP_CHUNK_LENGTH];
    /* Sums over the rows of one slice, of each atom with the residual and with each other atom. For taps: s
     * and s' times the other's two parts. For tones: conj(s) times the other, times powers of omega. */
    bp_cvec (*with_residual)[2], (*with_other)[3];
    bp_cvec (*columns)[BP_MAX_COLUMNS][2]; /* a and b */
    bp_cvec *correlation, *gram;           /* sums over all slices */
} accumulators;

BP_INLINE void partition_scratch(accumulators *sums, float *scratch, size_t count, size_t columns) {
    sums->residual = (bp_cvec *)scratch;
    sums->shapes = (void *)(sums->residual + BP_CHUNK_LENGTH);
    sums->with_residual = (void *)(sums->shapes + count);
    sums->with_other = (void *)(sums->with_residual + count);
    sums->columns = (void *)(sums->with_other + count * (count + 1) / 2);
    sums->correlation = (void *)(sums->columns + count);
    sums->gram = sums->correlation + count * columns;
}

/* Fills the chunk's residual and pulse shapes, from index `start` in the planes. */
BP_INLINE void evaluate_chunk(const vector_slice *slice, const float *root_weights, const bp_atom *atoms,
                              const atom_state *paths, size_t count, size_t start, size_t length,
                              accumulators *sums, bool are_taps) {
    for (size_t k = 0, index = start; k < length; k++, index += BP_MAX_LANES)
        sums->residual[k] = (bp_cvec){bp_load(slice->re + index), bp_load(slice->im + index)};
    for (size_t a = 0; a < count; a++) {
        atom_state path = paths[a];
        peak_region region = sums->regions[a];
        bp_cvec negated = {-path.coefficient.re, -path.coefficient.im};
        for (size_t k = 0, index = start; k < length; k++, index += BP_MAX_LANES) {
            bp_cvec shape = sums->shapes[a][k] =
                compute_shape(slice, &atoms[a], &path, region, index, are_taps);
            sums->residual[k] = add_path(sums->residual[k], negated, shape, are_taps);
        }
    }
    for (size_t k = 0; root_weights && k < length; k++) {
        bp_vec root = bp_load(root_weights + start + k * BP_MAX_LANES + slice->offset);
        sums->residual[k] = scale_vector(sums->residual[k], root);
        for (size_t a = 0; a < count; a++)
            sums->shapes[a][k] = scale_vector(sums->shapes[a][k], root);
    }
}

/* Even and odd vector rows have separate accumulators, which shortens the dependency chain. */
BP_INLINE void sum_taps(size_t length, const bp_cvec *shapes, const bp_cvec *values, bp_cvec sums[2]) {
    bp_cvec even[2] = {sums[0], sums[1]}, odd[2] = {};
    for (size_t k = 0; k < length; k += 2) {
        even[0] = add_scaled(even[0], values[k], shapes[k].re);
        even[1] = add_scaled(even[1], values[k], shapes[k].im);
        if (k + 1 == length)
            break;
        odd[0] = add_scaled(odd[0], values[k + 1], shapes[k + 1].re);
        odd[1] = add_scaled(odd[1], values[k + 1], shapes[k + 1].im);
    }
    for (int i = 0; i < 2; i++)
        sums[i] = (bp_cvec){even[i].re + odd[i].re, even[i].im + odd[i].im};
}

/* sums[i] += conj(shapes) values omega^i for i < power_count, where s' = -j omega s. */
BP_INLINE void sum_tones(const vector_slice *slice, size_t start, size_t length, const bp_cvec *shapes,
                         const bp_cvec *values, bool are_same, int power_count, bp_cvec *sums) {
    bp_cvec totals[3] = {sums[0], sums[1], sums[power_count - 1]};
    const float *omegas = slice->rows->omega + start + slice->offset;
    for (size_t k = 0; k < length; k++) {
        bp_cvec shape = shapes[k], product = bp_cvec_mul((bp_cvec){shape.re, -shape.im}, values[k]);
        bp_vec omega = bp_load(omegas + k * BP_MAX_LANES), factors[3] = {bp_splat(1), omega, omega * omega};
        for (int i = 0; i < power_count; i++) {
            totals[i].re += product.re * factors[i];
            if (!are_same)
                totals[i].im += product.im * factors[i];
        }
    }
    memcpy(sums, totals, (size_t)power_count * sizeof *sums);
}

BP_INLINE void sum_products(const vector_slice *slice, size_t start, size_t length, const bp_cvec *shapes,
                            const bp_cvec *values, int power_count, bp_cvec *sums, bool are_taps) {
    if (are_taps)
        sum_taps(length, shapes, values, sums);
    else if (shapes == values)
        sum_tones(slice, start, length, shapes, shapes, true, power_count, sums);
    else
        sum_tones(slice, start, length, shapes, values, false, power_count, sums);
}

BP_INLINE void set_columns(const vector_slice *slice, const bp_atom *atom, const atom_state *path,
                           bp_cvec columns[][2]) {
    columns[0][0] = path->unit;
    columns[0][1] = (bp_cvec){};
    for (size_t p = 0; p < atom->parameter_count; p++) {
        bp_vec taps, cycles = compute_cycles(slice, atom->derivatives[p], &taps);
        bp_cvec a = scale_vector(multiply_by_j(path->unit), 2 * bp_pi * cycles);
        columns[1 + p][0] =
            atom->patterns ? bp_cvec_add_product(a, path->phase, load_pattern(slice, atom, 1 + p)) : a;
        columns[1 + p][1] = scale_vector(path->unit, p == 0 && atom->has_delay ? taps + 1 : taps);
    }
}

/* Writes the inner products of another atom's s and s' with `column` to `projections`. */
BP_INLINE void project_column(const bp_cvec sums[3], const bp_cvec column[2], bp_cvec projections[2],
                              bool are_taps) {
    if (are_taps) {
        for (int i = 0; i < 2; i++)
            projections[i] = add_scaled(scale_vector(column[0], sums[i].re), column[1], sums[i].im);
    } else {
        bp_cvec rotated = multiply_by_j(sums[1]);
        projections[0] = bp_cvec_add_product(bp_cvec_mul(sums[0], column[0]),
                                             (bp_cvec){-rotated.re, -rotated.im}, column[1]);
        projections[1] = bp_cvec_add_product(bp_cvec_mul(rotated, column[0]), sums[2], column[1]);
    }
}

/* *total += <column, x>, given the inner products of s and s' with x. */
BP_INLINE void accumulate_column(bp_cvec *total, bool is_first, const bp_cvec column[2],
                                 const bp_cvec projections[2]) {
    bp_cvec sum = bp_cvec_add_conj_product(is_first ? (bp_cvec){} : *total, column[0], projections[0]);
    *total = bp_cvec_add_conj_product(sum, column[1], projections[1]);
}

/* Accumulates one atom's columns `first` to `count` - 1 against x. Returns the next entry of `totals`. */
BP_INLINE bp_cvec *accumulate_columns(bp_cvec *totals, bool is_first, bp_cvec columns[][2], size_t first,
                                      size_t count, const bp_cvec projections[2]) {
    const bp_cvec local_projections[2] = {projections[0], projections[1]};
    if (is_first)
        for (size_t p = first; p < count; p++)
            accumulate_column(totals++, true, columns[p], local_projections);
    else
#pragma GCC unroll 7
        for (size_t p = first; p < count; p++)
            accumulate_column(totals++, false, columns[p], local_projections);
    return totals;
}

BP_INLINE void apply_chain_rule(accumulators *sums, size_t count, size_t columns, bool is_first,
                                bool are_taps) {
    bp_cvec *entry = sums->gram;
    for (size_t a = 0, pair = 0; a < count; a++) {
        const bp_cvec *residual_sums = sums->with_residual[a],
                      products[2] = {residual_sums[0],
                                     are_taps ? residual_sums[1] : multiply_by_j(residual_sums[1])};
        accumulate_columns(sums->correlation + a * columns, is_first, sums->columns[a], 0, columns, products);
        for (size_t b = 0; b <= a; b++, pair++) {
            for (size_t q = 0; q < columns; q++) {
                bp_cvec projections[2];
                project_column(sums->with_other[pair], sums->columns[b][q], projections, are_taps);
                entry = accumulate_columns(entry, is_first, sums->columns[a], a == b ? q : 0, columns,
                                           projections);
            }
        }
    }
}

BP_INLINE double accumulate_slice(const vector_slice *slice, const bp_window *window, const bp_atom *atoms,
                                  size_t count, accumulators *sums, bool are_taps) {
    atom_state paths[BP_MAX_GROUP];
    for (size_t a = 0; a < count; a++) {
        paths[a] = prepare_atom(slice, &atoms[a], are_taps);
        set_columns(slice, &atoms[a], &paths[a], sums->columns[a]);
    }
    memset(sums->with_residual, 0, count * sizeof sums->with_residual[0]);
    memset(sums->with_other, 0, count * (count + 1) / 2 * sizeof sums->with_other[0]);
    bp_vec cost = {};
    for (size_t done = 0, length = 0; done < window->count; done += length) {
        size_t first = (window->first + done) % slice->rows->vector_row_count, start = first * BP_MAX_LANES;
        length = bp_min_size(bp_min_size(window->count - done, slice->rows->vector_row_count - first),
                             BP_CHUNK_LENGTH);
        evaluate_chunk(slice, window->root_weights, atoms, paths, count, start, length, sums, are_taps);
        for (size_t k = 0; k < length; k++)
            cost += bp_cvec_power(sums->residual[k]);
        for (size_t a = 0, pair = 0; a < count; a++) {
            sum_products(slice, start, length, sums->shapes[a], sums->residual, 2, sums->with_residual[a],
                         are_taps);
            for (size_t b = 0; b <= a; b++)
                sum_products(slice, start, length, sums->shapes[a], sums->shapes[b], 3,
                             sums->with_other[pair++], are_taps);
        }
    }
    apply_chain_rule(sums, count, 1 + atoms->parameter_count, slice->lane == 0, are_taps);
    return bp_lane_sum(cost);
}

static void compute_normal_terms(const bp_channel_buffer *buffer, const bp_window *window,
                                 const bp_atom *atoms, size_t count, float *scratch,
                                 bp_normal_terms *result) {
    size_t columns = 1 + atoms->parameter_count;
    accumulators storage, *sums = &storage;
    partition_scratch(sums, scratch, count, columns);
    bp_sample_axis axis = *buffer->axis;
    result->cost = 0;
    for (size_t a = 0; a < count; a++)
        sums->regions[a] = find_peak_region(buffer, &atoms[a]);
    for (size_t lane = 0; lane < bp_count_lanes(buffer->layout); lane += BP_LANES) {
        vector_slice slice = get_slice(buffer, lane);
        slice.rows = &axis;
        result->cost += axis.are_taps ? accumulate_slice(&slice, window, atoms, count, sums, true)
                                      : accumulate_slice(&slice, window, atoms, count, sums, false);
    }
    const bp_cvec *entry = sums->gram;
    for (size_t i = 0; i < count * columns; i++)
        result->correlation[i] = bp_cvec_sum(sums->correlation[i]);
    for (size_t a = 0; a < count; a++)
        for (size_t b = 0; b <= a; b++)
            for (size_t q = 0; q < columns; q++)
                for (size_t p = a == b ? q : 0; p < columns; p++)
                    result->gram[((a * columns + p) * count + b) * columns + q] = bp_cvec_sum(*entry++);
}

/* Pairwise reduction in place: sums the `width` lanes of each row. */
static void reduce_lanes(float *plane, size_t size, size_t width) {
    for (; width > 1; width /= 2, size /= 2) {
        for (size_t index = 0; index < size; index += 2 * BP_LANES) {
            bp_cvec neighbours = bp_load_interleaved(plane + index);
            bp_store(plane + index / 2, neighbours.re + neighbours.im);
        }
    }
}

static void compute_row_power(const bp_channel_buffer *buffer, float *scratch, float *power) {
    size_t plane = bp_get_plane_size(buffer->axis);
    for (size_t block = 0; block < buffer->layout->block_count; block++) {
        const float *re = buffer->values + 2 * block * plane;
        for (size_t index = 0; index < plane; index += BP_LANES) {
            bp_vec sum = bp_cvec_power((bp_cvec){bp_load(re + index), bp_load(re + plane + index)});
            bp_store(scratch + index, block ? sum + bp_load(scratch + index) : sum);
        }
    }
    reduce_lanes(scratch, plane, buffer->layout->width);
    memcpy(power, scratch, buffer->axis->count * sizeof *power);
}

static void compute_beam_power(const bp_channel_buffer *buffer, const bp_window *window, const bp_atom *atom,
                               float *scratch, float *power) {
    size_t size = window->count * BP_MAX_LANES;
    float *re = scratch, *im = scratch + size, norm = 0;
    memset(scratch, 0, 2 * size * sizeof *scratch);
    for (size_t lane = 0; lane < bp_count_lanes(buffer->layout); lane += BP_LANES) {
        vector_slice slice = get_slice(buffer, lane);
        bp_cvec weight = prepare_atom(&slice, atom, false).unit;
        norm += bp_lane_sum(bp_cvec_power(weight)) / (float)buffer->layout->rows_per_vector;
        for (size_t i = slice.offset, index = window->first * BP_MAX_LANES; i < size; i += BP_MAX_LANES) {
            bp_cvec sum =
                bp_cvec_add_conj_product((bp_cvec){bp_load(re + i), bp_load(im + i)}, weight,
                                         (bp_cvec){bp_load(slice.re + index), bp_load(slice.im + index)});
            bp_store(re + i, sum.re);
            bp_store(im + i, sum.im);
            index = advance_index(buffer->axis, index);
        }
    }
    reduce_lanes(scratch, 2 * size, buffer->layout->width);
    size_t row_count = size / buffer->layout->width;
    for (size_t i = 0; i < row_count; i++)
        power[i] = (scratch[i] * scratch[i] + scratch[row_count + i] * scratch[row_count + i]) / norm;
}

BP_DEFINE_KERNELS(bp_model_kernels) = {add_atoms, compute_normal_terms, compute_row_power,
                                       compute_beam_power};
