/* Copies between arrays of any strides and precision. */
#ifndef BP_IO_STRIDED_H
#define BP_IO_STRIDED_H

#include <beampath/memory.h>

static inline bool bp_strided_is_complex(const bp_strided *array) {
    return array->imaginary || array->type == BP_COMPLEX_FLOAT || array->type == BP_COMPLEX_DOUBLE;
}

/* Whether `array` is an aligned, contiguous, row-major array of bp_complex. */
bool bp_strided_is_native(const bp_strided *array);

/* Converts `source` to `type`. `stride` is that of `output` in values, or nullptr for row-major. A real
 * source does not modify the imaginary parts of a complex output. */
void bp_strided_copy(const bp_strided *source, bp_number_type type, const size_t *stride, void *output);

#endif
