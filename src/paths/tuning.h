/* The tuning constants of path detection and model selection. docs/paths-method.md explains the method. */
#ifndef BP_PATHS_TUNING_H
#define BP_PATHS_TUNING_H

/* The criterion. All costs are in nats. */

/* See bp_compute_gain_weight. */
constexpr double bp_gain_penalty_scale = 1.0 / 16;
/* Added to the noise power, as a fraction of the frame's energy: single precision resolves no weaker path. */
constexpr double bp_model_error_fraction = 1e-9;
/* A path may leave at most this fraction of its energy around itself for beam squint that the data lacks. */
constexpr double bp_max_squint_leakage = 1e-5;
/* A gain block costs this much less than its parameters would, so that it wins against the paths that mimic
 * it. */
constexpr double bp_gain_block_discount = 6;
/* Taps on either side of a path over which the noise in its beam is measured. */
constexpr double bp_beam_colour_half_width = 24;

/* The search for its minimum. T is the normalised threshold. */

/* Standard deviations of a whiteness statistic above which a residual is not white. */
constexpr double bp_whiteness_significance = 3;
/* A look-ahead ends when the criterion is this many T above its minimum. */
constexpr double bp_look_ahead_margin = 6;
/* A search under white noise ends when its paths fall short of the local noise by this many T in total. */
constexpr double bp_local_deficit_margin = 12;
/* Deletion is tried for a path whose Wald statistic is below this multiple of the detection threshold. */
constexpr double bp_wald_margin = 1.5;
/* A block is tried if it could have split off this fraction of the paths, or one for each path whose part
 * would be this many T above the noise. */
constexpr double bp_min_split_fraction = 0.2;
constexpr double bp_split_margin = 10;
/* A block is updated until the criterion falls by less than this. */
constexpr double bp_block_tolerance = 1;

/* The fit. Tolerances are energies that a fit may leave in the residual. */

/* Relative to the noise power per sample: for one fit, and for the bound that triggers a refit. */
constexpr double bp_fit_tolerance = 0.05;
constexpr double bp_refit_tolerance = 0.5;
/* Relative to the energy of the latest peak. Weaker paths lower the tolerance later. */
constexpr double bp_single_fit_tolerance = 2e-5;
constexpr double bp_joint_fit_tolerance = 2e-3;
constexpr double bp_search_refit_tolerance = 0.1;
/* Paths are fitted jointly with their direct neighbours above the first coupling, and with whole chains of
 * paths above the second. Below these, fitting in turn converges in one or two passes. */
constexpr double bp_min_direct_coupling = 0.02;
constexpr double bp_min_chain_coupling = 0.1;
/* Limit on a tap's weight relative to the path's own. Quieter taps hold the correlated sidelobes of the
 * diffuse multipath, which a diagonal weighting would count as independent. */
constexpr double bp_max_tap_weight = 2;
/* Single precision leaves about this fraction of a frame's energy in the worst sample. */
constexpr double bp_rounding_fraction = 1e-14;

#endif
