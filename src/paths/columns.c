/* Output columns of the path rows and frame summaries. */
#include "paths/report.h"
#include <string.h>

#define PATH(member, digits, help) {#member, BP_COLUMN_REAL, offsetof(bp_path, member), digits, help}

static const bp_column path_columns[] = {
    {"frame", BP_COLUMN_INTEGER, offsetof(bp_path, frame), 0, "frame index, from 0"},
    {"path", BP_COLUMN_INTEGER, offsetof(bp_path, path), 0, "path index, from 0, strongest first"},
    /* The gain's phase depends on distance / wavelength, so rebuilding a channel needs many digits. */
    PATH(distance_m, 12, "path length between the origins of the arrays"),
    PATH(delay_ns, 12, "path length as a propagation delay"),
    PATH(aod_deg, 8, "azimuth of departure"),
    PATH(eod_deg, 8, "elevation of departure"),
    PATH(aoa_deg, 8, "azimuth of arrival"),
    PATH(eoa_deg, 8, "elevation of arrival"),
    PATH(doppler_hz, 8, "Doppler shift"),
    PATH(gain_re, 7, "complex gain, real part"),
    PATH(gain_im, 7, "complex gain, imaginary part"),
    PATH(power_db, 6, "squared magnitude of the gain"),
    PATH(phase_deg, 6, "phase at the centre of the band"),
    PATH(snr_db, 4, "energy over all samples, relative to the noise power per sample"),
    PATH(distance_std_m, 3, "standard error of the distance"),
    PATH(delay_std_ns, 3, "standard error of the delay"),
    PATH(aod_std_deg, 3, "standard error of the azimuth of departure"),
    PATH(eod_std_deg, 3, "standard error of the elevation of departure"),
    PATH(aoa_std_deg, 3, "standard error of the azimuth of arrival"),
    PATH(eoa_std_deg, 3, "standard error of the elevation of arrival"),
    PATH(doppler_std_hz, 3, "standard error of the Doppler shift"),
    PATH(power_std_db, 3, "standard error of the power"),
    PATH(phase_std_deg, 3, "standard error of the phase"),
    PATH(excess_distance_m, 8, "distance relative to the frame's first arrival"),
    PATH(excess_delay_ns, 8, "delay relative to the frame's first arrival"),
    PATH(overlap, 4, "cross terms with overlapping paths, as a fraction of the path's power"),
    PATH(unresolved_power, 4, "power of the frame's diffuse multipath, in the units of the squared gain"),
    PATH(unresolved_delay_ns, 5, "its mean delay after this path"),
    PATH(unresolved_spread_ns, 5, "its RMS delay spread"),
};

#define SUMMARY(member, type, help) {#member, type, offsetof(bp_paths_summary, member), 6, help}

static const bp_column summary_columns[] = {
    {"frame", BP_COLUMN_INTEGER, offsetof(bp_paths_summary, report.frame), 0, "frame index, from 0"},
    {"status", BP_COLUMN_OUTCOME, offsetof(bp_paths_summary, report.outcome), 0,
     "ok, or the reason for failure"},
    {"paths", BP_COLUMN_INTEGER, offsetof(bp_paths_summary, report.row_count), 0, "number of paths found"},
    SUMMARY(power_db, BP_COLUMN_REAL, "mean power per sample"),
    SUMMARY(noise_db, BP_COLUMN_REAL, "white noise power per sample"),
    SUMMARY(explained, BP_COLUMN_REAL, "fraction of the frame's energy that its paths explain"),
    SUMMARY(diffuse_db, BP_COLUMN_REAL, "diffuse multipath power per sample"),
    SUMMARY(diffuse_onset_ns, BP_COLUMN_REAL, "onset delay of the diffuse multipath"),
    SUMMARY(diffuse_decay_ns, BP_COLUMN_REAL, "1/e decay time of the diffuse multipath power"),
    SUMMARY(missing_samples, BP_COLUMN_INTEGER, "samples that were NaN, or belong to a dead tone or antenna"),
    SUMMARY(dead_tones, BP_COLUMN_LIST, "tones that are zero on every antenna"),
    SUMMARY(dead_tx, BP_COLUMN_LIST, "transmit elements whose samples are all zero"),
    SUMMARY(dead_rx, BP_COLUMN_LIST, "receive elements whose samples are all zero"),
    SUMMARY(element_error, BP_COLUMN_REAL, "RMS error of the antenna pairs' gains, if fitted"),
    SUMMARY(response_error, BP_COLUMN_REAL, "RMS deviation of the frequency response from flat, if fitted"),
    SUMMARY(invalid_tone_count, BP_COLUMN_INTEGER,
            "guard, DC, constant and unoccupied tones that were excluded"),
};

const bp_columns *bp_path_list_columns() {
    /* Relies on one column per member of bp_path, in order, and on all members being 8 bytes. */
    static const bp_columns columns = {sizeof(bp_path), offsetof(bp_path, snr_db) / sizeof(double),
                                       path_columns};
    return &columns;
}

const bp_columns *bp_path_columns() {
    static const bp_columns columns = {sizeof(bp_path), BP_COUNT(path_columns), path_columns};
    return &columns;
}

static bool can_measure(const bp_link *link, bool is_relative, const char *column) {
    const bool *tx = link->sides[BP_TX].space.is_searched, *rx = link->sides[BP_RX].space.is_searched;
    /* If delays can wrap around the range, only the excess delay gives the order of arrival. */
    bool wraps = bp_band_wraps(&link->band);
    const struct {
        const char *prefix;
        bool is_measured;
    } quantities[] = {{"distance", link->has_delay},
                      {"delay", link->has_delay},
                      {"aod", tx[BP_AZIMUTH]},
                      {"eod", tx[BP_ELEVATION]},
                      {"aoa", rx[BP_AZIMUTH]},
                      {"eoa", rx[BP_ELEVATION]},
                      {"doppler", link->has_doppler},
                      {"unresolved", link->has_delay},
                      {"excess", (is_relative || wraps) && link->has_delay}};
    for (size_t i = 0; i < BP_COUNT(quantities); i++)
        if (strncmp(column, quantities[i].prefix, strlen(quantities[i].prefix)) == 0)
            return quantities[i].is_measured;
    return true;
}

/* A parameter that an option fixes at a value other than 0 is written, because readers assume 0. */
static bool is_fixed_off_zero(const bp_link *link, const char *column) {
    static const char *const angles[2][2] = {{"aod_deg", "eod_deg"}, {"aoa_deg", "eoa_deg"}};
    for (int i = 0; i < 4; i++)
        if (strcmp(column, angles[i / 2][i % 2]) == 0)
            return link->sides[i / 2].space.range[i % 2][0] != 0;
    return strcmp(column, "doppler_hz") == 0 && link->doppler_hz[0] != 0;
}

bp_columns bp_select_path_columns(const bp_link *link, bool is_relative, bp_arena *arena) {
    bp_column *columns = BP_NEW(arena, bp_column, BP_COUNT(path_columns));
    size_t count = 0;
    for (size_t i = 0; columns && i < BP_COUNT(path_columns); i++)
        if (can_measure(link, is_relative, path_columns[i].name) ||
            is_fixed_off_zero(link, path_columns[i].name))
            columns[count++] = path_columns[i];
    return (bp_columns){sizeof(bp_path), count, columns};
}

bp_columns bp_get_paths_summary_columns() {
    return (bp_columns){sizeof(bp_paths_summary), BP_COUNT(summary_columns), summary_columns};
}
