"""`rescale` on a sampling schedule."""

import numpy as np
import pytest

from schedreg import ConfigError, build


@pytest.mark.parametrize("start", [1, 0.9])
@pytest.mark.parametrize("top", [0.3, 0.7, 1])
def test_flow_levels_are_multiplied_to_start_at_max(start, top):
    config = {"type": "flow_linear", "steps": 7, "shift": 3, "start": start, "decimals": None}
    plain, rescaled = build(config), build(config, transforms=[{"type": "rescale", "max": top}])
    assert rescaled[0] == top
    np.testing.assert_allclose(rescaled, plain.values * top / plain[0], 1e-15)


@pytest.mark.parametrize(
    ("name", "bounds", "message"),
    [
        ("flow_linear", {"min": 0.1, "max": 0.5}, "always runs to 0"),
        ("flow_linear", {"max": 600}, "at most 1"),
        ("karras", {"max": 5}, "for flow and training"),
    ],
)
def test_mistakes(name, bounds, message):
    with pytest.raises(ConfigError, match=message):
        build(type=name, steps=4, transforms=[{"type": "rescale", **bounds}])
