#!/usr/bin/env bash
# Simulates ten imperfect elements with three strong interferers, and compares beamforming methods.
set -euo pipefail
beampath=build/beampath
output_directory=build/demo
mkdir -p $output_directory

$beampath simulate beam --preset ula10-test --snr 20 --gain-error 0.05 --phase-error 5 -o $output_directory/snapshots.npy

print_beam_summary() {
    local title=$1
    shift
    $beampath beam $output_directory/snapshots.npy --array ula:10 --look 10 "$@" --summary $output_directory/beam.csv -o $output_directory/weights.csv
    awk -F, -v title="$title" '
        NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; next }
        {
            count = split($column["interferer_az_deg"], azimuth, " ")
            split($column["null_depth_db"], depth, " ")
            printf "%-36s%5.1f   ", title, $column["sinr_db"]
            for (i = 1; i <= count; i++) printf "  %3.0f dB at %.1f", depth[i], azimuth[i]
            print ""
        }' $output_directory/beam.csv
}

echo
echo "A beam toward 10 degrees (SNR 20 dB) among 30 dB interferers at -48, -41 and -28, on an array with errors"
printf "%-23s%s     %s\n" "" "estimated SINR, dB" "nulls"
print_beam_summary "the unmodified sample covariance" --method direct
print_beam_summary "robust, the default"
print_beam_summary "robust, with 6-bit shifters" --bits 6
print_beam_summary "robust, with complex weights" --method mvdr

# The plot shows the pattern of the nominal array, so it uses a scene without array errors, and the paper's mask.
$beampath simulate beam --preset ula10-test -o $output_directory/exact.npy
$beampath plot beam $output_directory/exact.npy --preset ula10 --look 10 -o $output_directory/beam.png
echo "Plot of an array without errors under a -15 dB mask: $output_directory/beam.png"
