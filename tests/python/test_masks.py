"""Boolean masks and masked arrays, against the equivalent indices and NaN."""

import numpy as np
import pytest

from .conftest import LINK, TONES, assert_results_equal, bp


def test_boolean_mask_selects_tones(channel):
    mask = np.isin(np.arange(64), [5, 30, 63])
    channel = np.where(mask, 100, channel[:2])
    expected = bp.paths(channel, **LINK, skip_tones=[5, 30, 63])
    for value in (mask, mask.tolist(), np.ma.array([5, 7, 30, 63], mask=[0, 1, 0, 0])):
        assert_results_equal(bp.paths(channel, **LINK, skip_tones=value), expected)
    with pytest.raises(bp.UsageError, match="63 entries"):
        bp.paths(channel, **LINK, skip_tones=mask[1:])


def test_false_mask_skips_no_tone(channel):
    assert_results_equal(bp.paths(channel, **LINK, skip_tones=np.zeros(64, bool)), bp.paths(channel, **LINK))


def test_masked_samples_in_list_are_missing(channel):
    masked = np.ma.array(channel[:2], mask=False)
    masked.data[..., 9], masked.mask[..., 9] = 100, True
    assert_results_equal(bp.paths(list(masked), **LINK), bp.paths(masked.filled(np.nan), **LINK))


def test_masked_null_is_dropped():
    result = bp.beam(array="ula:8", null=np.ma.array([-40, 5, 25], mask=[0, 1, 0]))
    assert_results_equal(result, bp.beam(array="ula:8", null=[-40, 25]))


def test_masked_path_is_dropped():
    listed = np.ma.array([(10.0, 0.0), (20.0, -3.0)], [("distance_m", float), ("power_db", float)])
    listed[1] = np.ma.masked
    actual, expected = (bp.simulate_paths(table, freq=TONES)[0] for table in (listed, listed.data[:1]))
    np.testing.assert_array_equal(actual, expected)


def test_masked_angle_has_no_gain():
    gain_db = bp.Beamformer(array="ula:4").pattern(np.ones(4), np.ma.array([0, 10], mask=[0, 1]))
    np.testing.assert_allclose(gain_db, [0, np.nan], atol=1e-6)


def test_rejects_masks_without_meaning(channel):
    with pytest.raises(bp.UsageError, match="skip_tones"):
        bp.paths(channel, **LINK | {"freq": np.ma.masked_greater(TONES, 5.1e9)})
    with pytest.raises(bp.UsageError, match="boolean mask"):
        bp.beam(array="ula:8", null=np.array([True, False]))
