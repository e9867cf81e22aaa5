"""Data frames are read as CSV files are."""

import beampath as bp
import numpy as np
import pandas as pd
import pytest


def test_option_table_applies_index_and_units():
    positions = pd.DataFrame(
        {"element": [1, 2, 0], "x_mm": 0, "y (mm)": [150, 300, 0], "z_m": 0, "name": "a; b"}
    )
    options = bp.Beamformer(array=positions, look={"frame": [1, 0], "az_rad": [1, 0]}, carrier=1e9).options
    np.testing.assert_allclose(options["array"], [[0, 0, 0], [0, 0.15, 0], [0, 0.3, 0]])
    np.testing.assert_allclose(options["look"], [[0], [np.degrees(1)]])


def test_path_list_applies_synonyms_and_units():
    stats = bp.stats({"toa_us": [0.1, 0.14], "AoA": 20, "path_loss": 80})
    assert (stats["delay_spread_ns"], stats["mean_aoa_deg"]) == pytest.approx((20, 20))
    with pytest.raises(bp.DataError, match="unit is missing"):
        bp.stats({"delay": [1e-7], "power_db": 0})


def test_masked_rows_are_dropped_only_from_unordered_tables():
    azimuths = np.ma.array([-40, 5, 25], mask=[0, 1, 0])
    assert bp.Beamformer(array="ula:8", null={"azimuth": azimuths}).options["null"].tolist() == [[-40], [25]]
    with pytest.raises(bp.UsageError, match="1 masked"):
        bp.Beamformer(array={"x": azimuths, "y": azimuths, "z": azimuths})
