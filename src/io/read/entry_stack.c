/* Presents the entries of a MATLAB cell or struct array as one array with a new first axis: packets{1}.csi,
 * packets{2}.csi and so on become packets{:}.csi. Absent entries and the values that a smaller entry lacks
 * are NaN. */
#include "core/numeric.h"
#include "core/option.h"
#include "io/read/reader.h"
#include "io/strided.h"
#include <beampath/layout.h>
#include <math.h>

/* A variable whose name is prefix, one-based index, suffix. */
typedef struct stack_member {
    const char *name, *suffix;
    size_t prefix_length, entry_index, variable_index;
    bool is_complex;
} stack_member;

typedef struct entry_stack {
    const stack_member *members; /* by ascending entry_index */
    size_t member_count;
    size_t padded_count;              /* members smaller than the stack's entries */
    const stack_member *incompatible; /* a member whose longest axis differs from the stack's, or nullptr */
} entry_stack;

/* Splits `name` at its last index. Returns false if it has none. */
static bool parse_member(const char *name, stack_member *member) {
    size_t length = strlen(name);
    while (length > 0 && name[length - 1] != '{' && name[length - 1] != '(')
        length--;
    char *end = nullptr;
    size_t number = length > 0 ? strtoul(name + length, &end, 10) : 0;
    *member = (stack_member){name, end, length, .entry_index = number - 1};
    return number >= 1 && number <= BP_MAX_STACK_ENTRIES && (*end == '}' || *end == ')');
}

static int compare_patterns(const stack_member *a, const stack_member *b) {
    if (a->prefix_length != b->prefix_length)
        return a->prefix_length < b->prefix_length ? -1 : 1;
    int order = memcmp(a->name, b->name, a->prefix_length);
    return order ? order : strcmp(a->suffix, b->suffix);
}

/* Orders by name pattern, then complex before real, then by position in the file. */
static int compare_members(const void *first, const void *second) {
    const stack_member *a = first, *b = second;
    int order = compare_patterns(a, b);
    order = order ? order : b->is_complex - a->is_complex;
    return order ? order : (a->variable_index > b->variable_index) - (a->variable_index < b->variable_index);
}

/* MATLAB drops trailing axes of length 1. */
static size_t get_axis_size(const bp_shape *shape, size_t axis) {
    return axis < shape->rank ? shape->size[axis] : 1;
}

/* Returns the smallest shape that holds every member, and fills the stack's counts. */
static bp_shape measure_stack(const bp_variable *variables, entry_stack *stack) {
    bp_shape shape = {1, {stack->members[stack->member_count - 1].entry_index + 1}};
    for (size_t i = 0; i < stack->member_count; i++) {
        const bp_shape *entry = &variables[stack->members[i].variable_index].shape;
        shape.rank = bp_max_size(shape.rank, entry->rank + 1);
        for (size_t axis = 1; axis < BP_MAX_RANK; axis++)
            shape.size[axis] = bp_max_size(shape.size[axis], get_axis_size(entry, axis - 1));
    }
    size_t longest_axis = 1;
    for (size_t axis = 2; axis < shape.rank; axis++)
        longest_axis = shape.size[axis] > shape.size[longest_axis] ? axis : longest_axis;
    for (size_t i = 0; i < stack->member_count; i++) {
        const bp_shape *entry = &variables[stack->members[i].variable_index].shape;
        stack->padded_count +=
            bp_count_shape_elements(entry) * shape.size[0] < bp_count_shape_elements(&shape);
        if (!stack->incompatible && get_axis_size(entry, longest_axis - 1) != shape.size[longest_axis])
            stack->incompatible = &stack->members[i];
    }
    return shape;
}

static bp_status add_stack(bp_reader *reader, entry_stack stack, bp_error *error) {
    const bp_variable *variables = reader->contents.variables;
    const stack_member *first = stack.members;
    bp_shape shape = measure_stack(variables, &stack);
    if (bp_check_value_count(&shape, nullptr) != BP_OK)
        return BP_OK;
    bp_encoding encoding = bp_encoding_from_type(first->is_complex ? BP_COMPLEX_FLOAT : BP_FLOAT);
    for (size_t i = 0; i < stack.member_count; i++) {
        reader->is_stack_member[first[i].variable_index] = true;
        if (!strstr(variables[first[i].variable_index].type, "float32"))
            encoding.bytes = sizeof(double);
    }
    const char *name =
        bp_arena_print(&reader->arena, "%.*s:%s", (int)first->prefix_length, first->name, first->suffix);
    if (!name)
        return bp_out_of_memory(error);
    bp_buffer_append(reader->entry_stacks, &stack, sizeof stack);
    BP_TRY(bp_buffer_check(reader->entry_stacks, error));
    return bp_reader_add_variable(reader, name, &shape, &encoding, error);
}

bp_status bp_list_entry_stacks(bp_reader *reader, bp_error *error) {
    size_t variable_count = reader->contents.variable_count, count = 0;
    stack_member *members = BP_NEW(&reader->arena, stack_member, variable_count + 1);
    reader->is_stack_member = BP_NEW(&reader->arena, bool, 2 * variable_count + 1);
    reader->entry_stacks = bp_buffer_create(&reader->arena);
    BP_TRY(bp_arena_status(&reader->arena, error));
    for (size_t i = 0; i < variable_count; i++) {
        const bp_variable *variable = &reader->contents.variables[i];
        if (variable->shape.rank < BP_MAX_RANK && bp_count_shape_elements(&variable->shape) > 0 &&
            parse_member(variable->name, &members[count])) {
            members[count].variable_index = i;
            members[count++].is_complex = variable->is_complex;
        }
    }
    qsort(members, count, sizeof *members, compare_members);
    for (size_t first = 0, next = 0; first < count; first = next) {
        size_t end = first + 1;
        for (next = end; next < count && compare_patterns(&members[first], &members[next]) == 0; next++) {
            if (members[next].is_complex != members[first].is_complex)
                continue;
            if (members[next].entry_index <= members[next - 1].entry_index)
                first = next; /* "save -append" has replaced the variable */
            end = next + 1;
        }
        if (end - first > 1)
            BP_TRY(add_stack(reader, (entry_stack){&members[first], .member_count = end - first}, error));
    }
    return BP_OK;
}

static void fill_with_nan(const bp_hyperslab *region, const bp_destination *out) {
    static const double nan_parts[2] = {NAN, NAN};
    bp_strided source = {bp_encoding_from_type(out->type).is_complex ? BP_COMPLEX_DOUBLE : BP_DOUBLE,
                         {region->rank, {0}},
                         .data = nan_parts};
    memcpy(source.shape.size, region->count, sizeof region->count);
    bp_strided_copy(&source, out->type, out->stride, out->data);
}

/* Reads the part of the stack's `region` that `member` holds, through a shallow copy of `reader`. */
static bp_status read_member(const bp_reader *reader, const stack_member *member, const bp_hyperslab *region,
                             const bp_destination *out, bp_error *error) {
    const bp_variable *variable = &reader->contents.variables[member->variable_index];
    bp_hyperslab inner = {.rank = variable->shape.rank};
    bp_destination slice = {.type = out->type};
    slice.data = (char *)out->data +
                 (member->entry_index - region->start[0]) * out->stride[0] * bp_get_type_size(out->type);
    for (size_t axis = 0; axis + 1 < region->rank; axis++) {
        size_t size = get_axis_size(&variable->shape, axis);
        inner.start[axis] = region->start[axis + 1];
        if (inner.start[axis] >= size)
            return BP_OK;
        inner.count[axis] = bp_min_size(region->count[axis + 1], size - inner.start[axis]);
        slice.stride[axis] = out->stride[axis + 1];
    }
    bp_reader entry = *reader;
    entry.selection = (bp_arena){};
    entry.storage = (bp_storage){};
    entry.contents.selected = variable;
    bp_status status = reader->format->select(&entry, member->variable_index, error);
    if (status == BP_OK)
        status = bp_read_hyperslab(&entry, &inner, &slice, error);
    bp_arena_free(&entry.selection);
    return bp_blame(error, status, variable->name);
}

static bp_status read_hyperslab(bp_reader *reader, const bp_hyperslab *region, const bp_destination *out,
                                bp_error *error) {
    const entry_stack *stack = reader->storage.context;
    size_t absent_count = reader->contents.selected->shape.size[0] - stack->member_count;
    if (absent_count > 0 || stack->padded_count > 0)
        fill_with_nan(region, out);
    for (size_t i = region->start[0] - bp_min_size(region->start[0], absent_count);
         i < stack->member_count && stack->members[i].entry_index < region->start[0] + region->count[0]; i++)
        if (stack->members[i].entry_index >= region->start[0])
            BP_TRY(read_member(reader, &stack->members[i], region, out, error));
    return BP_OK;
}

static entry_stack *find_stack(const bp_reader *reader, size_t variable_index) {
    if (!reader->entry_stacks)
        return nullptr;
    size_t count = reader->entry_stacks->size / sizeof(entry_stack);
    size_t first_index = reader->contents.variable_count - count;
    return variable_index < first_index
               ? nullptr
               : (entry_stack *)reader->entry_stacks->data + (variable_index - first_index);
}

bool bp_is_entry_stack(const bp_reader *reader, size_t index) { return find_stack(reader, index) != nullptr; }

bp_status bp_select_entry_stack(bp_reader *reader, size_t index, bp_error *error) {
    entry_stack *stack = find_stack(reader, index);
    const bp_variable *variable = &reader->contents.variables[index];
    char shape[BP_MESSAGE_SIZE], other[BP_MESSAGE_SIZE];
    bp_shape entry_shape = {variable->shape.rank - 1, {0}};
    memcpy(entry_shape.size, variable->shape.size + 1, entry_shape.rank * sizeof *entry_shape.size);
    bp_shape_text(&entry_shape, shape);
    if (stack->incompatible) /* That axis holds tones or samples, which padding would misalign. */
        return bp_fail(
            error, BP_ERROR_DATA,
            "%s is %s, but the entries of %s are up to %s and must agree in their longest axis; "
            "choose one with --var, or save entries of one size",
            stack->incompatible->name,
            bp_shape_text(&reader->contents.variables[stack->incompatible->variable_index].shape, other),
            variable->name, shape);
    size_t incomplete_count = stack->padded_count + variable->shape.size[0] - stack->member_count;
    if (incomplete_count > 0)
        bp_reader_add_note(
            reader, "%zu of the %zu entries of %s are absent or smaller than %s, and are padded with NaN",
            incomplete_count, variable->shape.size[0], variable->name, shape);
    bp_encoding encoding = {'f', strstr(variable->type, "float32") ? sizeof(float) : sizeof(double),
                            .is_complex = variable->is_complex};
    reader->storage =
        (bp_storage){encoding, .has_entry_axis = true, .read_hyperslab = read_hyperslab, .context = stack};
    return BP_OK;
}
