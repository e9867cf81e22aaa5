#include "core/job.h"
#include "core/text.h"
#include <beampath/layout.h>
#include <string.h>

/* The role of an input axis is the index of a frame axis, or one of these. */
constexpr int frame_role = BP_MAX_FRAME_AXES;
constexpr int no_role = -1;

typedef struct axis_order {
    size_t count;
    int role[BP_MAX_RANK];
} axis_order;

const char *bp_shape_text(const bp_shape *shape, char text[BP_MESSAGE_SIZE]) {
    text[0] = '\0';
    for (size_t axis = 0; axis < shape->rank; axis++)
        bp_append_message(text, "%s%zu", axis ? " x " : "", shape->size[axis]);
    return shape->rank ? text : "1";
}

int bp_layout_find(const bp_layout *layout, const char *name) {
    for (size_t axis = 0; axis < layout->frame_shape.rank; axis++)
        if (strcmp(layout->name[axis], name) == 0)
            return (int)axis;
    return BP_NO_AXIS;
}

static const char *get_role_name(const bp_input_spec *spec, int role) {
    return role == frame_role                          ? "frame"
           : role >= 0 && role < (int)spec->axis_count ? spec->axes[role].name
                                                       : nullptr;
}

static int find_role_index(const axis_order *axes, int role) {
    for (size_t i = 0; i < axes->count; i++)
        if (axes->role[i] == role)
            return (int)i;
    return BP_NO_AXIS;
}

static int find_role_by_name(const bp_input_spec *spec, const char *name_start, size_t length) {
    for (int role = 0; role <= frame_role; role++) {
        const char *name = get_role_name(spec, role);
        if (name && strlen(name) == length && bp_strncasecmp(name, name_start, length) == 0)
            return role;
    }
    return no_role;
}

static const char *format_role_names(const bp_input_spec *spec, char text[BP_MESSAGE_SIZE]) {
    text[0] = '\0';
    for (size_t axis = 0; axis < spec->axis_count; axis++)
        bp_append_message(text, "%s,%s", axis ? "" : "frame", spec->axes[axis].name);
    return text;
}

static bp_status parse_order(const bp_input_spec *spec, const char *text, axis_order *axes, bp_error *error) {
    char names[BP_MESSAGE_SIZE];
    axes->count = 0;
    while (*(text += strspn(text, ", "))) {
        size_t length = strcspn(text, ", ");
        int role = find_role_by_name(spec, text, length);
        if (role == no_role)
            return bp_fail(error, BP_ERROR_USAGE, "--axes: '%.*s' is not one of %s", (int)length, text,
                           format_role_names(spec, names));
        if (find_role_index(axes, role) != BP_NO_AXIS)
            return bp_fail(error, BP_ERROR_USAGE, "--axes: '%s' is listed twice", get_role_name(spec, role));
        axes->role[axes->count++] = role;
        text += length;
    }
    return BP_OK;
}

/* Assigns the roles in `named` to the axes of `shape`, skipping surplus axes of size 1. Returns false if an
 * axis longer than 1 has no role. */
static bool assign_roles(const axis_order *named, const bp_shape *shape, axis_order *aligned) {
    size_t surplus_count = shape->rank > named->count ? shape->rank - named->count : 0, next = 0;
    size_t trailing_count = 0;
    while (trailing_count < surplus_count && shape->size[shape->rank - 1 - trailing_count] == 1)
        trailing_count++;
    surplus_count -= trailing_count;
    aligned->count = shape->rank;
    for (size_t axis = 0; axis < shape->rank; axis++) {
        bool skip = surplus_count > 0 && shape->size[axis] == 1;
        surplus_count -= skip;
        aligned->role[axis] = skip || next == named->count ? no_role : named->role[next++];
    }
    return surplus_count == 0;
}

static size_t get_role_size(const axis_order *axes, const bp_shape *shape, int role) {
    int index = find_role_index(axes, role);
    return index == BP_NO_AXIS ? 1 : shape->size[index];
}

/* The last frame axis whose size differs from its expected size, or no_role. */
static int find_mismatched_role(const bp_input_spec *spec, const axis_order *axes, const bp_shape *shape) {
    for (int role = (int)spec->axis_count - 1; role >= 0; role--)
        if (spec->axes[role].expected_size &&
            spec->axes[role].expected_size != get_role_size(axes, shape, role))
            return role;
    return no_role;
}

typedef struct order_search {
    const bp_input_spec *spec;
    const bp_shape *shape;
    axis_order requested, candidate, best;
    int best_score;
} order_search;

/* Whether the names of `candidate`, given as --axes, assign the same role to every axis longer than 1. */
static bool is_expressible(const axis_order *candidate, const bp_shape *shape) {
    axis_order named = {}, assigned;
    for (size_t axis = 0; axis < candidate->count; axis++)
        if (candidate->role[axis] != no_role)
            named.role[named.count++] = candidate->role[axis];
    bool is_same = assign_roles(&named, shape, &assigned);
    for (size_t axis = 0; axis < candidate->count; axis++)
        is_same &= shape->size[axis] == 1 || assigned.role[axis] == candidate->role[axis];
    return is_same;
}

/* Scores search->candidate. In descending weight: axes of free size (tones, samples, times) that have more
 * than one entry, as the job needs; roles present in `requested`; roles at their requested index; and
 * conventional positions. */
static int score_candidate(const order_search *search) {
    const int *roles = search->candidate.role;
    int score = 1;
    for (size_t i = 0; i < search->candidate.count; i++) {
        int role = roles[i], requested_index = find_role_index(&search->requested, role);
        if (role == no_role)
            continue;
        bool in_order = i == 0 || roles[i - 1] == frame_role || roles[i - 1] < role;
        if (role != frame_role && !search->spec->axes[role].expected_size && search->shape->size[i] > 1)
            score += role + 1 == (int)search->spec->axis_count ? 512 : 256;
        score += 16 * (requested_index == (int)i) + 32 * (requested_index != BP_NO_AXIS) + in_order;
        score += role == frame_role ? 4 + (i == 0) : 2 * (role > 0);
    }
    return score;
}

static void enumerate_orders(order_search *search) {
    size_t axis = search->candidate.count;
    if (axis == search->shape->rank) {
        if (find_mismatched_role(search->spec, &search->candidate, search->shape) == no_role &&
            score_candidate(search) > search->best_score &&
            is_expressible(&search->candidate, search->shape)) {
            search->best = search->candidate;
            search->best_score = score_candidate(search);
        }
        return;
    }
    for (int role = no_role; role <= frame_role; role++) {
        bool is_available =
            get_role_name(search->spec, role) && find_role_index(&search->candidate, role) == BP_NO_AXIS;
        if (role == no_role ? search->shape->size[axis] != 1 : !is_available)
            continue;
        search->candidate.role[search->candidate.count++] = role;
        enumerate_orders(search);
        search->candidate.count--;
    }
}

/* Fails with `message`, extended by the valid axis order closest to `requested` if there is one. */
static bp_status report_axis_mismatch(const bp_input_spec *spec, const bp_shape *shape,
                                      const axis_order *requested, int mismatched_role,
                                      char message[BP_MESSAGE_SIZE], bp_error *error) {
    order_search search = {spec, shape, *requested, {}, {}, 0};
    enumerate_orders(&search);
    char text[BP_MESSAGE_SIZE];
    if (!search.best_score && mismatched_role == no_role)
        bp_append_message(message, "; name them with --axes, from %s", format_role_names(spec, text));
    else if (!search.best_score)
        bp_append_message(message, "; the input is %s", bp_shape_text(shape, text));
    else if (mismatched_role != no_role && find_role_index(&search.best, mismatched_role) != BP_NO_AXIS)
        bp_append_message(message, "; axis %d has %zu", find_role_index(&search.best, mismatched_role) + 1,
                          spec->axes[mismatched_role].expected_size);
    const char *separator = ": try --axes ";
    for (size_t i = 0; i < search.best.count; i++)
        if (search.best.role[i] != no_role) {
            bp_append_message(message, "%s%s", separator, get_role_name(spec, search.best.role[i]));
            separator = ",";
        }
    return bp_fail(error, BP_ERROR_DATA, "%s", message);
}

static bp_status choose_order(const bp_input_spec *spec, const char *axes, const bp_shape *shape,
                              axis_order *chosen, bp_error *error) {
    char message[BP_MESSAGE_SIZE] = "", text[BP_MESSAGE_SIZE];
    const char *default_order =
        shape->rank < BP_MAX_FRAME_AXES + 2 ? spec->default_order[shape->rank] : nullptr;
    axis_order named = {};
    BP_TRY(parse_order(spec, axes ? axes : default_order ? default_order : "", &named, error));
    if (!assign_roles(&named, shape, chosen)) {
        bp_append_message(message, "the input has %zu axes (%s)", shape->rank, bp_shape_text(shape, text));
        if (axes)
            bp_append_message(message, " but only %zu are named in '%s'", named.count, axes);
        else
            bp_append_message(message, ", for which there is no default order");
        return report_axis_mismatch(spec, shape, &named, no_role, message, error);
    }
    int mismatched_role = find_mismatched_role(spec, chosen, shape);
    if (mismatched_role == no_role)
        return BP_OK;
    size_t size = get_role_size(chosen, shape, mismatched_role);
    if (find_role_index(chosen, mismatched_role) == BP_NO_AXIS)
        bp_append_message(message, "the input has no axis '%s'", spec->axes[mismatched_role].name);
    else
        bp_append_message(message, "axis '%s' has %zu %s", spec->axes[mismatched_role].name, size,
                          size == 1 ? "entry" : "entries");
    bp_append_message(message, " but %s", spec->axes[mismatched_role].reason);
    return report_axis_mismatch(spec, shape, chosen, mismatched_role, message, error);
}

bp_status bp_layout_resolve(const bp_settings *settings, const char *axes, const bp_shape *input,
                            bp_layout *layout, bp_error *error) {
    bp_input_spec spec;
    BP_TRY(bp_describe_input(settings, &spec, error));
    if (input->rank > BP_MAX_RANK)
        return bp_fail(error, BP_ERROR_DATA, "the input has %zu axes; the limit is %d", input->rank,
                       BP_MAX_RANK);
    char text[BP_MESSAGE_SIZE];
    for (size_t axis = 0; axis < input->rank; axis++)
        if (input->size[axis] == 0)
            return bp_fail(error, BP_ERROR_DATA, "the input is empty (%s)", bp_shape_text(input, text));
    axis_order chosen = {};
    BP_TRY(choose_order(&spec, axes, input, &chosen, error));
    *layout = (bp_layout){.frame_shape.rank = spec.axis_count,
                          .frame_count = get_role_size(&chosen, input, frame_role),
                          .frame_axis = find_role_index(&chosen, frame_role)};
    for (int role = 0; role < (int)spec.axis_count; role++) {
        layout->frame_shape.size[role] = get_role_size(&chosen, input, role);
        layout->input_axis[role] = find_role_index(&chosen, role);
        layout->name[role] = spec.axes[role].name;
    }
    return BP_OK;
}
