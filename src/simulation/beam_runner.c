#include "simulation/beam_runner.h"

#include "beam/job.h"

const bp_option bp_beam_preset_options[] = {
    {"preset", BP_OPTION_CHOICE, "ula10", .help = "the array, taper and mask of 'beam --preset ula10'"},
    {},
};

static void release_scenes(void *scenes) { bp_beam_scenes_destroy(scenes); }

bp_status bp_scene_settings_create(const bp_settings *source, bp_arena *arena, bp_settings **settings,
                                   bp_error *error) {
    bp_manifold manifold;
    bp_pattern_mask shape;
    BP_TRY(bp_manifold_create(&manifold, source, arena, error));
    BP_TRY(bp_pattern_mask_create(&shape, &manifold, source, arena, error));
    BP_TRY(bp_create_settings_in_arena(bp_beam_scenes_schema(), arena, settings, error));
    BP_TRY(bp_copy_option_group(*settings, source, bp_beam_array_options, error));
    return bp_set_number_option(*settings, "mainlobe", bp_min(shape.mainlobe_radius[0], 2), error);
}

bp_status bp_create_scenes_in_arena(const bp_settings *settings, bp_arena *arena,
                                    const bp_beam_scenes **scenes, bp_error *error) {
    bp_beam_scenes *created = nullptr;
    BP_TRY(bp_beam_scenes_create(settings, &created, error));
    *scenes = bp_arena_adopt(arena, created, release_scenes);
    return bp_arena_status(arena, error);
}

bp_status bp_beam_runner_create(bp_beam_runner *runner, const bp_settings *settings,
                                const char *const *option_pairs, const bp_values *weights,
                                size_t column_count, size_t capacity, bp_arena *arena, bp_error *error) {
    bp_settings *beam_settings = nullptr;
    BP_TRY(bp_create_settings_in_arena(bp_beam_schema(), arena, &beam_settings, error));
    BP_TRY(bp_copy_option_group(beam_settings, settings, bp_beam_array_options, error));
    BP_TRY(bp_copy_option_group(beam_settings, settings, bp_pattern_mask_options, error));
    BP_TRY(bp_copy_option_group(beam_settings, settings, bp_run_options, error));
    BP_TRY(bp_set_options(beam_settings, option_pairs, error));
    double *look_azimuths_deg = BP_NEW(arena, double, capacity), range[2] = {};
    if (!look_azimuths_deg)
        return bp_out_of_memory(error);
    if (weights)
        BP_TRY(bp_settings_set_values(beam_settings, "weights", weights, error));
    /* Makes the plan allocate one look direction per frame; bp_beam_runner_solve overwrites them. */
    bp_settings_range(settings, "look", range);
    for (size_t i = 0; i < capacity; i++)
        look_azimuths_deg[i] = range[i % 2];
    BP_TRY(bp_settings_set_values(beam_settings, "look", &(bp_values){{1, {capacity}}, look_azimuths_deg},
                                  error));

    bp_array_summary outline;
    BP_TRY(bp_read_manifold_outline(beam_settings, &outline, error));
    *runner = (bp_beam_runner){.element_count = outline.count,
                               .frame_size = outline.count * column_count,
                               .look_azimuths_deg = look_azimuths_deg};
    BP_TRY(bp_create_plan_in_arena(beam_settings, &(bp_shape){2, {outline.count, column_count}}, arena,
                                   &runner->plan, error));
    runner->frames = BP_NEW(arena, bp_complex, capacity * runner->frame_size);
    runner->weights = BP_NEW(arena, bp_beam_weight, capacity * outline.count);
    runner->summaries = BP_NEW(arena, bp_beam_summary, capacity);
    return bp_arena_status(arena, error);
}

bp_complex *bp_beam_runner_prepare_frame(bp_beam_runner *runner, size_t index, double look_deg) {
    runner->look_azimuths_deg[index] = look_deg;
    return runner->frames + index * runner->frame_size;
}

bp_status bp_beam_runner_solve(bp_beam_runner *runner, size_t frame_count, bp_error *error) {
    bp_beam_model *model = runner->plan->model;
    for (size_t i = 0; i < frame_count; i++) {
        bp_pointing *look = &model->looks.items[i];
        look->azimuth_deg = runner->look_azimuths_deg[i];
        BP_TRY(bp_manifold_check_direction(&model->manifold, look->azimuth_deg, 0, look->u, error));
    }
    bp_batch batch = {runner->frames, frame_count, .rows = runner->weights, .summaries = runner->summaries};
    BP_TRY(bp_plan_run(runner->plan, &batch, error));
    if (batch.row_count != frame_count * runner->element_count)
        return bp_fail(error, BP_ERROR_DATA,
                       "a simulated scene could not be solved; narrow the SNR and INR ranges");
    return BP_OK;
}
