/* A mock job with predictable results. Its frames have the axes time, tx, rx and freq, with sizes set by the
 * options of those names. Frame n produces n % 3 rows, and is unusable if a sample is NaN. */
#ifndef BP_TESTS_ECHO_JOB_H
#define BP_TESTS_ECHO_JOB_H

#include <beampath/plan.h>

typedef struct echo_row {
    int64_t frame;
    double checksum;
} echo_row;

extern const bp_schema echo_schema;

/* A checksum that depends on the order of the samples. */
double compute_echo_checksum(const bp_complex *frame, size_t size);

#endif
