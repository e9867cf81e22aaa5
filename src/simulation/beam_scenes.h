/* Parameters of the random distribution of beamforming scenes. */
#ifndef BP_SIMULATION_BEAM_SCENES_H
#define BP_SIMULATION_BEAM_SCENES_H

#include "beam/job.h"
#include "simd/vector_ops.h"
#include <beampath/beam_scenes.h>

struct bp_beam_scenes {
    bp_arena arena;
    bp_manifold manifold;
    bp_pointing_list fixed_interferers;
    double look_azimuth_deg[2], look_elevation_deg[2], look_error_deg[2]; /* each [2] is a range */
    double sector_azimuth_deg[2], sector_elevation_deg[2];
    double snr_db[2], inr_db[2], snapshot_counts[2], interferer_counts[2];
    double mainlobe_radius, spread_deg;
    size_t first_coherent; /* sources with this index or higher share one waveform */
    double gain_error, phase_error_rad, position_error, coupling;
    double sector_cosines[3][2]; /* minimum and maximum along each array axis */
    size_t coupled_pair_count;
    uint16_t (*coupled_pairs)[2]; /* element index pairs, each in both orders */
    uint64_t seed;
    const bp_vector_kernels *kernels;
};

#endif
