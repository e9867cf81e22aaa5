/* Converts path parameters to the atoms that the kernels take. */
#include "channel/link.h"
#include <string.h>

static size_t get_pattern_size(const bp_link *link) {
    return (1 + link->path_layout.parameter_count + link->knot_count) * 2 * bp_count_lanes(&link->layout);
}

/* Rows of `responses` for each side, after one per knot: the value, two derivatives, and four of scratch. */
constexpr int extra_row_count = 7;

static double complex *get_response_row(const bp_atoms *atoms, const bp_link *link, int side, size_t index) {
    size_t offset = side == BP_RX ? (link->knot_count + extra_row_count) * link->sides[BP_TX].array.count : 0;
    return atoms->responses + offset + index * link->sides[side].array.count;
}

void bp_atoms_create(bp_atoms *atoms, const bp_link *link, size_t capacity, bp_arena *arena) {
    *atoms = (bp_atoms){.atoms = BP_NEW(arena, bp_atom, capacity)};
    if (!link->has_patterns)
        return;
    size_t element_count = link->sides[BP_TX].array.count + link->sides[BP_RX].array.count;
    atoms->patterns = BP_NEW(arena, float, capacity *get_pattern_size(link));
    atoms->responses = BP_NEW(arena, double complex, (link->knot_count + extra_row_count) * element_count);
}

/* Evaluates one side's patterns. If they depend on frequency, the knots hold the response: the value is 1,
 * and each derivative is the least-squares multiple of the response over the knots. */
static void evaluate_side_patterns(const bp_atoms *atoms, const bp_link *link, int side,
                                   const bp_direction *direction, bool with_derivatives) {
    const bp_array *array = &link->sides[side].array;
    const bp_direction_space *space = &link->sides[side].space;
    size_t count = array->count, knot_count = link->knot_count,
           dimensions = with_derivatives ? space->dimensions : 0;
    double complex *value = get_response_row(atoms, link, side, knot_count), *derivatives = value + count;
    double complex *evaluated = derivatives + 2 * count, *power = evaluated + 3 * count;
    for (size_t n = 0; n < (knot_count + extra_row_count) * count; n++)
        get_response_row(atoms, link, side, 0)[n] = n < (knot_count + 1) * count;
    if (!array->pattern)
        return;

    double tangents[2][3];
    bp_compute_tangents(space, direction, tangents);
    bp_plane_wave wave = {direction->u, .reference = BP_REFERENCE_ELEMENT, .tangent_count = dimensions,
                          .tangents = tangents};
    for (size_t knot = 0; knot < bp_max_size(knot_count, 1); knot++) {
        wave.freq_hz = knot_count ? link->knot_hz[knot] : 0;
        bp_compute_steering(array, &wave, nullptr, evaluated);
        memcpy(get_response_row(atoms, link, side, knot), evaluated, count * sizeof *evaluated);
        for (size_t n = 0; n < count; n++) {
            power[n] += bp_power(evaluated[n]);
            for (size_t d = 0; d < dimensions; d++)
                derivatives[d * count + n] +=
                    (knot_count ? conj(evaluated[n]) : 1) * evaluated[(1 + d) * count + n];
        }
    }
    for (size_t d = 0; knot_count && d < dimensions; d++)
        for (size_t n = 0; n < count; n++)
            derivatives[d * count + n] /= bp_max(creal(power[n]), 1e-300);
}

/* Writes the Kronecker product of tx row `tx_index` and rx row `rx_index` to `plane` of `patterns`. */
static void write_pattern_plane(const bp_atoms *atoms, const bp_link *link, float *patterns, size_t plane,
                                size_t tx_index, size_t rx_index) {
    size_t lane_count = bp_count_lanes(&link->layout);
    const double complex *tx = get_response_row(atoms, link, BP_TX, tx_index),
                         *rx = get_response_row(atoms, link, BP_RX, rx_index);
    for (size_t lane = 0; lane < lane_count; lane++) {
        size_t channel = bp_get_lane_channel(&link->layout, lane);
        double complex product = tx[bp_get_channel_element(link, channel, BP_TX)] *
                                 rx[bp_get_channel_element(link, channel, BP_RX)];
        patterns[2 * plane * lane_count + lane] = (float)creal(product);
        patterns[(2 * plane + 1) * lane_count + lane] = (float)cimag(product);
    }
}

static void set_patterns(bp_atoms *atoms, const bp_link *link, size_t index, const bp_path_parameters *path,
                         bool with_derivatives) {
    float *patterns = atoms->patterns + index * get_pattern_size(link);
    size_t value = link->knot_count;
    for (int side = 0; side < 2; side++)
        evaluate_side_patterns(atoms, link, side, &path->directions[side], with_derivatives);
    write_pattern_plane(atoms, link, patterns, 0, value, value);
    for (int side = 0; with_derivatives && side < 2; side++)
        for (size_t d = 0; d < link->sides[side].space.dimensions; d++)
            write_pattern_plane(
                atoms, link, patterns,
                1 + bp_get_first_parameter(&link->path_layout, BP_UNKNOWN_TX_DIRECTION + side) + d,
                side == BP_TX ? value + 1 + d : value, side == BP_RX ? value + 1 + d : value);
    for (size_t knot = 0; knot < link->knot_count; knot++)
        write_pattern_plane(atoms, link, patterns, 1 + link->path_layout.parameter_count + knot, knot, knot);
    atoms->atoms[index].patterns = patterns;
}

static void set_derivatives(bp_atom *atom, const bp_link *link, const bp_path_parameters *path) {
    memset(atom->derivatives, 0, link->path_layout.parameter_count * sizeof atom->derivatives[0]);
    for (int side = 0; side < 2; side++) {
        const bp_direction_space *space = &link->sides[side].space;
        double tangents[2][3];
        bp_compute_tangents(space, &path->directions[side], tangents);
        for (size_t d = 0; d < space->dimensions; d++)
            for (int i = 0; i < 3; i++)
                atom->derivatives[bp_get_first_parameter(&link->path_layout, BP_UNKNOWN_TX_DIRECTION + side) +
                                  d][3 * side + i] = (float)tangents[d][i];
    }
    if (link->has_doppler)
        atom->derivatives[bp_get_first_parameter(&link->path_layout, BP_UNKNOWN_DOPPLER)]
                         [BP_COORDINATE_TIME] = 1;
}

void bp_atoms_set(bp_atoms *atoms, const bp_link *link, const bp_path_parameters *paths, size_t count,
                  bool with_derivatives) {
    for (size_t index = 0; index < count; index++) {
        const bp_path_parameters *path = &paths[index];
        bp_atom *atom = &atoms->atoms[index];
        atom->gain = (bp_complex)path->gain;
        atom->whole_taps = rintf((float)path->tap);
        atom->tap_fraction = (float)(path->tap - atom->whole_taps);
        for (int i = 0; i < BP_COORDINATE_TIME; i++)
            atom->frequencies[i] = (float)path->directions[i / 3].u[i % 3];
        atom->frequencies[BP_COORDINATE_TIME] = (float)path->doppler_hz;
        atom->parameter_count = link->path_layout.parameter_count;
        atom->has_delay = link->has_delay;
        if (with_derivatives)
            set_derivatives(atom, link, path);
        if (link->has_patterns)
            set_patterns(atoms, link, index, path, with_derivatives);
    }
}

void bp_buffer_add_paths(const bp_channel_buffer *buffer, const bp_link *link, bp_atoms *atoms,
                         const bp_path_parameters *paths, size_t count, float sign) {
    bp_buffer_add_paths_within(buffer, &(bp_window){.count = buffer->axis->vector_row_count}, link, atoms,
                               paths, count, sign);
}

void bp_buffer_add_paths_within(const bp_channel_buffer *buffer, const bp_window *window, const bp_link *link,
                                bp_atoms *atoms, const bp_path_parameters *paths, size_t count, float sign) {
    for (size_t first = 0; first < count; first += BP_ATOM_BATCH_SIZE) {
        size_t group = bp_min_size(count - first, BP_ATOM_BATCH_SIZE);
        bp_atoms_set(atoms, link, paths + first, group, false);
        for (size_t i = 0; i < group; i++)
            atoms->atoms[i].gain *= sign;
        link->kernels->add_atoms(buffer, window, atoms->atoms, group);
    }
}
