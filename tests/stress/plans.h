/* One small plan per method and frame type, for tests of properties that hold for every plan. */
#ifndef BP_TESTS_STRESS_PLANS_H
#define BP_TESTS_STRESS_PLANS_H

#include <beampath/plan.h>

typedef struct sample_plan {
    const bp_schema *(*schema)(void);
    const char *settings;
    bp_shape shape;
} sample_plan;

extern const sample_plan sample_plans[];
extern const size_t sample_plan_count;

/* Allocates frames of one source in noise, and their result buffers. The frames are deterministic. */
bp_batch create_sample_batch(const bp_plan *plan, size_t frame_count);
void free_batch(bp_batch *batch);

#endif
