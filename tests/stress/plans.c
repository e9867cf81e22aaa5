#include "plans.h"

#include "core/numeric.h"
#include "core/random.h"
#include <beampath/beam.h>
#include <beampath/paths.h>
#include <stdlib.h>

const sample_plan sample_plans[] = {
    {bp_paths_schema, "preset=mimo4x4", {4, {1, 4, 4, 512}}},
    {bp_paths_schema, "freq=2e9:3e9 rx=ura:2x2 interval=1e-3 skip-tones=3", {4, {2, 1, 4, 16}}},
    {bp_paths_schema, "freq=2e9:3e9 rx=ula:3 method=grid angle-step=10 paths=2", {4, {1, 1, 3, 16}}},
    {bp_paths_schema, "preset=mimo4x4 method=nn", {4, {1, 4, 4, 512}}},
    {bp_paths_schema, "freq=2e9:3e9 rx=ula:3 method=music paths=2", {4, {1, 1, 3, 16}}},
    {bp_paths_schema, "freq=2e9:3e9 rx=ula:3 method=esprit paths=2", {4, {1, 1, 3, 16}}},
    {bp_beam_schema, "preset=ula10", {2, {10, 30}}},
    {bp_beam_schema, "array=ura:3x3 bits=4 null=40,10", {2, {9, 30}}},
    {bp_beam_schema, "preset=ula10 method=cascade refine=true", {2, {10, 30}}},
    {bp_paths_schema, "preset=mimo4x4 method=oneshot paths=2", {4, {1, 4, 4, 512}}},
    {bp_beam_schema, "array=ula:4 method=dirr", {2, {4, 30}}},
    {bp_beam_schema, "array=ula:24 method=mvdr", {2, {24, 40}}},
};
const size_t sample_plan_count = BP_COUNT(sample_plans);

bp_batch create_sample_batch(const bp_plan *plan, size_t frame_count) {
    const bp_plan_info *info = bp_plan_describe(plan);
    bp_complex *frames = calloc(frame_count * info->frame_size, sizeof *frames);
    bp_random random = bp_random_seed(0, 0);
    /* The phase slope across tones corresponds to a distance within the preset's range. */
    for (size_t i = 0; i < frame_count * info->frame_size; i++)
        frames[i] = 3 * bp_cis(-M_PI / 8 * (double)i) + bp_random_complex(&random);
    return (bp_batch){frames, frame_count,
                      .rows = calloc(frame_count * info->rows_per_frame, info->rows.row_size),
                      .summaries = calloc(frame_count, info->summaries.row_size)};
}

void free_batch(bp_batch *batch) {
    free((void *)batch->frames);
    free(batch->rows);
    free(batch->summaries);
}
