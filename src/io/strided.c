#include "io/strided.h"

#include "core/numeric.h"
#include "io/read/encoding.h"
#include "simd/vector.h"
#include <stdlib.h>

/* Transposition works in strips of this width, so that a strip's cache lines fit in the single L1 set to
 * which a power-of-two stride maps them. */
constexpr int strip_width = 8;
constexpr int prefetch_strips = 4;

bool bp_strided_is_native(const bp_strided *array) {
    size_t step = sizeof(bp_complex);
    for (size_t axis = array->shape.rank; axis-- > 0; step *= array->shape.size[axis])
        if (array->shape.size[axis] > 1 && array->stride[axis] != (ptrdiff_t)step)
            return false;
    return array->type == BP_COMPLEX_FLOAT && (uintptr_t)array->data % alignof(bp_complex) == 0;
}

/* One axis of a copy. Steps are in bytes. */
typedef struct copy_axis {
    ptrdiff_t count, in_step, out_step;
} copy_axis;

/* The conversion of one value. Sizes are in bytes per real component. */
typedef struct value_cast {
    ptrdiff_t in_size, out_size;
    bool is_complex;
    ptrdiff_t imag_offset; /* in the source, relative to the real part */
} value_cast;

typedef struct strided_copy {
    value_cast cast;
    copy_axis rows, columns; /* the fastest axis of the source, and that of the output */
    size_t depth;
    copy_axis outer[BP_MAX_RANK];
} strided_copy;

/* `source` may be unaligned. */
BP_INLINE void copy_component(value_cast cast, const char *source, char *output) {
    double as_double = 0;
    float as_float = 0;
    memcpy(cast.in_size == sizeof as_double ? (void *)&as_double : &as_float, source, (size_t)cast.in_size);
    if (cast.out_size == sizeof as_double)
        *(double *)output = cast.in_size == sizeof as_double ? as_double : as_float;
    else
        *(float *)output = cast.in_size == sizeof as_double ? (float)as_double : as_float;
}

BP_INLINE void copy_run(value_cast cast, copy_axis run, const char *restrict source, char *restrict output) {
    bool is_verbatim = cast.in_size == cast.out_size && cast.imag_offset == cast.in_size;
    if (is_verbatim && run.count > strip_width && run.in_step == 2 * cast.in_size &&
        run.out_step == run.in_step) {
        memcpy(output, source, (size_t)(run.count * run.in_step));
        return;
    }
    for (ptrdiff_t i = 0; i < run.count; i++, source += run.in_step, output += run.out_step) {
        if (is_verbatim) {
            memcpy(output, source, 2 * (size_t)cast.in_size);
            continue;
        }
        copy_component(cast, source, output);
        if (cast.is_complex)
            copy_component(cast, source + cast.imag_offset, output + cast.out_size);
    }
}

BP_INLINE void transpose_plane(value_cast cast, copy_axis rows, copy_axis columns, const char *source,
                               char *output) {
    /* The hardware prefetcher follows a long row, but misses its first cache line. */
    ptrdiff_t ahead = columns.in_step * strip_width * prefetch_strips, last = (rows.count - 1) * rows.in_step;
    copy_axis strip = {strip_width, columns.in_step, columns.out_step};
    for (; columns.count >= strip_width; columns.count -= strip_width) {
        for (ptrdiff_t i = 0; i < strip_width && columns.count >= strip_width * (prefetch_strips + 1); i++) {
            __builtin_prefetch(source + ahead + i * columns.in_step, 0, 2);
            __builtin_prefetch(source + ahead + i * columns.in_step + last, 0, 2);
        }
        for (ptrdiff_t row = 0; row < rows.count; row++)
            copy_run(cast, strip, source + row * rows.in_step, output + row * rows.out_step);
        source += strip_width * columns.in_step;
        output += strip_width * columns.out_step;
    }
    for (ptrdiff_t row = 0; columns.count > 0 && row < rows.count; row++)
        copy_run(cast, columns, source + row * rows.in_step, output + row * rows.out_step);
}

BP_INLINE void copy_plane_as(value_cast cast, copy_axis rows, copy_axis columns, const char *source,
                             char *output) {
    ptrdiff_t parts = cast.is_complex ? 2 : 1;
    copy_axis dense = {columns.count, parts * cast.in_size, parts * cast.out_size};
    if (rows.count > 1)
        transpose_plane(cast, rows, columns, source, output);
    else if (columns.in_step == dense.in_step && columns.out_step == dense.out_step)
        copy_run(cast, dense, source, output);
    else
        copy_run(cast, columns, source, output);
}

/* Each branch specialises the inlined copy for a common conversion. */
static void copy_plane(const strided_copy *copy, const char *source, char *output) {
    constexpr int f32_size = sizeof(float);
    constexpr int f64_size = sizeof(double);
    value_cast cast = copy->cast;
    bool is_interleaved = cast.imag_offset == cast.in_size, is_single = cast.in_size == f32_size;
    if (cast.out_size == f32_size && is_interleaved && is_single)
        copy_plane_as((value_cast){f32_size, f32_size, true, f32_size}, copy->rows, copy->columns, source,
                      output);
    else if (cast.out_size == f32_size && is_interleaved)
        copy_plane_as((value_cast){f64_size, f32_size, true, f64_size}, copy->rows, copy->columns, source,
                      output);
    else if (is_single)
        copy_plane_as((value_cast){f32_size, cast.out_size, cast.is_complex, cast.imag_offset}, copy->rows,
                      copy->columns, source, output);
    else
        copy_plane_as((value_cast){f64_size, cast.out_size, cast.is_complex, cast.imag_offset}, copy->rows,
                      copy->columns, source, output);
}

static void copy_outer_axes(const strided_copy *copy, size_t depth, const char *source, char *output) {
    if (depth == 0) {
        copy_plane(copy, source, output);
        return;
    }
    copy_axis outer = copy->outer[depth - 1];
    for (ptrdiff_t i = 0; i < outer.count; i++)
        copy_outer_axes(copy, depth - 1, source + i * outer.in_step, output + i * outer.out_step);
}

/* Sorts the axes by increasing output stride, and merges those that are contiguous in both arrays. */
static void sort_and_merge_axes(const bp_strided *source, size_t value_size, const size_t *stride,
                                strided_copy *copy) {
    copy_axis *axes = copy->outer;
    size_t dense = 1, count = 0;
    for (size_t axis = source->shape.rank; axis-- > 0; dense *= source->shape.size[axis]) {
        copy_axis next = {(ptrdiff_t)source->shape.size[axis], source->stride[axis],
                          (ptrdiff_t)((stride ? stride[axis] : dense) * value_size)};
        if (next.count == 1)
            continue;
        size_t slot = count++;
        for (; slot > 0 && axes[slot - 1].out_step > next.out_step; slot--)
            axes[slot] = axes[slot - 1];
        axes[slot] = next;
    }
    for (size_t i = 0; i < count; i++) {
        copy_axis *last = copy->depth ? &axes[copy->depth - 1] : nullptr;
        if (last && axes[i].in_step == last->count * last->in_step &&
            axes[i].out_step == last->count * last->out_step)
            last->count *= axes[i].count;
        else
            axes[copy->depth++] = axes[i];
    }
}

static copy_axis remove_axis(strided_copy *copy, size_t index) {
    copy_axis removed = copy->outer[index];
    memmove(copy->outer + index, copy->outer + index + 1, (--copy->depth - index) * sizeof removed);
    return removed;
}

void bp_strided_copy(const bp_strided *source, bp_number_type type, const size_t *stride, void *output) {
    bp_encoding stored = bp_encoding_from_type(source->type);
    strided_copy copy = {{(ptrdiff_t)stored.bytes, (ptrdiff_t)bp_encoding_from_type(type).bytes,
                          bp_strided_is_complex(source), 0},
                         .rows.count = 1,
                         .columns.count = 1};
    if (copy.cast.is_complex)
        copy.cast.imag_offset =
            stored.is_complex ? copy.cast.in_size : (intptr_t)source->imaginary - (intptr_t)source->data;
    sort_and_merge_axes(source, bp_get_type_size(type), stride, &copy);
    size_t fastest = 0;
    for (size_t i = 1; i < copy.depth; i++)
        fastest = labs(copy.outer[i].in_step) < labs(copy.outer[fastest].in_step) ? i : fastest;
    if (fastest > 0)
        copy.rows = remove_axis(&copy, fastest);
    if (copy.depth > 0)
        copy.columns = remove_axis(&copy, 0);
    copy_outer_axes(&copy, copy.depth, source->data, output);
}
