#!/usr/bin/env bash
# Simulates a 4x4 channel with four paths at 5 dB SNR, and estimates them and their number.
set -euo pipefail
beampath=build/beampath
output_directory=build/demo
mkdir -p $output_directory

$beampath simulate paths --preset mimo4x4 --paths 4 --snr 5 --truth $output_directory/truth.csv -o $output_directory/channel.npy
$beampath paths $output_directory/channel.npy --preset mimo4x4 -o $output_directory/paths.csv

echo
echo "Paths in a simulated 4x4 channel at 5 dB SNR: true value, then estimate +- standard error"
awk -F, '
    FNR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; next }
    function get(name) { return $column[name] }
    NR == FNR { d[FNR] = get("distance_m"); aod[FNR] = get("aod_deg"); aoa[FNR] = get("aoa_deg"); db[FNR] = get("power_db"); next }
    FNR == 2 { printf "%-26s%-24s%-24s%s\n", "distance, m", "departure, degrees", "arrival, degrees", "power, dB" }
    { printf "%6.3f  %6.3f +- %.3f   %6.1f  %6.1f +- %.1f   %6.1f  %6.1f +- %.1f   %5.1f  %5.1f +- %.1f\n",
        d[FNR], get("distance_m"), get("distance_std_m"), aod[FNR], get("aod_deg"), get("aod_std_deg"),
        aoa[FNR], get("aoa_deg"), get("aoa_std_deg"), db[FNR], get("power_db"), get("power_std_db") }
' $output_directory/truth.csv $output_directory/paths.csv

$beampath plot paths $output_directory/channel.npy --preset mimo4x4 -o $output_directory/paths.png
echo "Plot: $output_directory/paths.png"
