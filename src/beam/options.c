/* The beam job's options, presets and methods. */
#include "beam/job.h"
#include "nn/weights.h"

/* In the order of the choices of --method. */
static const bp_beam_method *const methods[] = {&bp_robust_method, &bp_direct_method,  &bp_mvdr_method,
                                                &bp_dirr_method,   &bp_cascade_method, &bp_resnet_method};

const bp_beam_method *bp_get_beam_method(const bp_settings *settings) {
    return methods[bp_settings_choice(settings, "method")];
}

static const bp_option input_options[] = {
    {"preset", BP_OPTION_CHOICE, "ula10", .help = "ten elements with a Taylor taper and a -15 dB mask"},
    {"covariance", BP_OPTION_FLAG, .help = "the input is covariance matrices, with axes frame,row,column"},
    {"snapshots", BP_OPTION_INTEGER, "N",
     .help = "the number of snapshots that each covariance was estimated from", .low = 1, .high = 1e15},
    {"no-data", BP_OPTION_FLAG, .help = "there is no input: only steer, and null what --null lists"},
    {"conjugate", BP_OPTION_FLAG,
     .help = "the data has the opposite phase sign; the weights apply to it unchanged"},
    {},
};

const bp_option bp_beam_array_options[] = {
    BP_ARRAY_OPTION("array", "ula:N[:S], ura:ROWSxCOLS[:S], uca:N:RADIUS, or a CSV of x,y,z in metres"),
    {"carrier", BP_OPTION_NUMBER, "HZ", "Hz", .help = "needed only with positions in metres", .low = 1,
     .high = 1e16},
    {},
};

const bp_option bp_beam_element_options[] = {
    BP_PATTERN_OPTIONS("pattern"),
    {"calibration", BP_OPTION_TABLE, "FILE",
     .help = "each element's gain_db,phase_deg in the data, due to its cable and receiver",
     .columns = "gain_db,phase_deg"},
    {"reference", BP_OPTION_ARRAY, "FILE",
     .help = "snapshots of one source, as element[,sample], to estimate those gains from"},
    {"reference-direction", BP_OPTION_TABLE, "AZ[,EL]", "degrees", "0",
     "the direction of the --reference source", .columns = "az[,el]",
     .is_inline = bp_is_inline_pointing_list},
    {},
};

static const bp_option look_options[] = {
    {"look", BP_OPTION_TABLE, "AZ[,EL]", "degrees", "0",
     "the desired direction, or a CSV with one for each frame", .columns = "az[,el]",
     .is_inline = bp_is_inline_pointing_list},
    {},
};

const bp_option bp_pattern_mask_options[] = {
    {"look-tolerance", BP_OPTION_NUMBER, "DEG", "degrees",
     .help = "a source this close to the look direction is the desired one and is never nulled; default is "
             "half the distance to the first null",
     .low = 0, .high = 90},
    {"taper", BP_OPTION_TABLE, "uniform|taylor:SLL[:NBAR]", .fallback = "uniform",
     .help = "fixed amplitudes, or a CSV with one for each element", .columns = "amplitude",
     .is_inline = bp_is_inline_taper},
    {"sidelobe", BP_OPTION_NUMBER, "DB", "dB", .help = "peak sidelobe limit such as -15; default is none",
     .low = -100, .high = 0},
    {"sidelobe-ref", BP_OPTION_CHOICE, "look|taper", .fallback = "look",
     .help = "the 0 dB reference: the gain achieved toward the look direction, or the sum of the amplitudes"},
    {"mainlobe", BP_OPTION_NUMBER, "W",
     .help = "the sidelobe limit applies from this distance outward, in direction cosines; default is the "
             "taper's "
             "first null",
     .low = 1e-6, .high = 2},
    {},
};

static const bp_option null_options[] = {
    {"null", BP_OPTION_TABLE, "AZ[,EL][/AZ[,EL]...]", "degrees",
     .help = "directions to null besides those in the data, or a CSV of them", .columns = "az[,el]",
     .is_inline = bp_is_inline_pointing_list},
    {},
};

const bp_option bp_null_parameter_options[] = {
    {"null-inr", BP_OPTION_NUMBER, "DB", "dB", "40",
     "the interference-to-noise ratio assumed for each --null", .low = -20, .high = 80},
    {"null-width", BP_OPTION_NUMBER, "DEG", "degrees", "0",
     "broaden every null to at least this width, for moving interferers", .low = 0, .high = 90},
    {},
};

const bp_option bp_beam_shifter_options[] = {
    {"bits", BP_OPTION_INTEGER, "B", .help = "shifters with 2^B uniform steps; default is continuous phases",
     .low = 1, .high = 16},
    {"states", BP_OPTION_TABLE, "FILE",
     .help = "shifters with the measured states in a CSV of code,gain_db,phase_deg",
     .columns = "code,gain_db,phase_deg"},
    {"shifter-offsets", BP_OPTION_TABLE, "FILE",
     .help = "the gain_db,phase_deg that each element's shifter adds to its states; not present in the data",
     .columns = "gain_db,phase_deg"},
    {},
};

static const bp_option method_options[] = {
    {"method", BP_OPTION_CHOICE, "robust|direct|mvdr|dirr|cascade|resnet", .fallback = "robust",
     .help = "the beamforming algorithm"},
    {"loading", BP_OPTION_NUMBER, "DB", "dB",
     .help = "white noise to add to the covariance, relative to the mean element power; default is none",
     .low = -120, .high = 60},
    BP_WEIGHTS_OPTION,
    {"refine", BP_OPTION_FLAG,
     .help = "refine a network's phases with the direct solver, so that the mask is met"},
    {"assess", BP_OPTION_FLAG,
     .help = "estimate the interferers and the SINR for a network's summary too; --summary implies it"},
    {"bound", BP_OPTION_FLAG,
     .help = "add an upper bound on the SINR gain to the summary, by semidefinite relaxation"},
    {"warm-start", BP_OPTION_FLAG, .help = "start from the previous frame's phases; this uses one thread"},
    {},
};

static const char *const ula10[] = {"array",        "ula:10", "taper",    "taylor:18", "sidelobe", "-15",
                                    "sidelobe-ref", "taper",  "mainlobe", "0.22",      nullptr};

const bp_preset bp_beam_presets[] = {{"ula10", ula10}, {}};

const bp_schema *bp_beam_schema() {
    static const bp_option *const groups[] = {input_options,
                                              bp_beam_array_options,
                                              bp_beam_element_options,
                                              look_options,
                                              bp_pattern_mask_options,
                                              null_options,
                                              bp_null_parameter_options,
                                              bp_beam_shifter_options,
                                              method_options,
                                              bp_run_options,
                                              nullptr};
    static const bp_schema schema = {"beam", groups, bp_beam_presets, &bp_beam_job};
    return &schema;
}
