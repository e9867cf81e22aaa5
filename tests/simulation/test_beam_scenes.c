/* Interferer placement in simulated beamforming scenes. */
#include "check.h"

#include "core/scalar.h"
#include <beampath/beam_scenes.h>

/* Along y, the sector spans the direction cosines sin(-60) to sin(30), so it extends beyond a main lobe of
 * radius 0.9 only if the look direction's sine is above 0.034 or below -0.4. */
static void test_interferers_are_omitted_only_if_mainlobe_covers_sector(UNUSED void **state) {
    bp_settings *settings = create_test_settings(
        bp_beam_scenes_schema(), "array=ula:2 mainlobe=0.9 look=-40:40 sector=-60:30 interferers=1");
    bp_beam_scenes *scenes = nullptr;
    assert_ok(bp_beam_scenes_create(settings, &scenes, &test_error));
    for (uint64_t number = 0; number < 200; number++) {
        bp_beam_scene scene = {};
        bp_beam_scenes_draw(scenes, number, &scene);
        double look_sine = sin(bp_radians(scene.look_az_deg));
        double margin = bp_max(look_sine + sin(bp_radians(60)), 0.5 - look_sine) - 0.9;
        if (fabs(margin) > 0.01)
            assert_int_equal(scene.source_count, margin > 0 ? 2 : 1);
        if (scene.source_count == 2)
            assert_between(fabs(sin(bp_radians(scene.sources[1].azimuth_deg)) - look_sine), 0.9, 2);
    }
    bp_beam_scenes_destroy(scenes);
    bp_settings_destroy(settings);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_interferers_are_omitted_only_if_mainlobe_covers_sector)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
