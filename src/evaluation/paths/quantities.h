/* Indexed access to a path's geometric parameters and their standard deviations. */
#ifndef BP_EVALUATION_PATHS_QUANTITIES_H
#define BP_EVALUATION_PATHS_QUANTITIES_H

#include <beampath/paths.h>

enum { BP_DISTANCE, BP_AOD, BP_EOD, BP_AOA, BP_EOA, BP_DOPPLER, BP_QUANTITY_COUNT };

static inline double *bp_get_quantity(bp_path *path, int quantity) {
    return (double *[]){&path->distance_m, &path->aod_deg, &path->eod_deg,
                        &path->aoa_deg,    &path->eoa_deg, &path->doppler_hz}[quantity];
}

static inline double *bp_get_quantity_std(bp_path *path, int quantity) {
    return (double *[]){&path->distance_std_m, &path->aod_std_deg, &path->eod_std_deg,
                        &path->aoa_std_deg,    &path->eoa_std_deg, &path->doppler_std_hz}[quantity];
}

#endif
