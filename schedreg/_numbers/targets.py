"""What a training loss squares the error of."""

from typing import Literal, NamedTuple

import numpy as np

from schedreg.maths import Array

ErrorSpace = Literal["sample", "epsilon", "v", "flow", "edm"]


class Target(NamedTuple):
    """A training config's `target` and `sigma_data`."""

    name: ErrorSpace
    sigma_data: float

    def error_scale(self, snr: Array, space: ErrorSpace | None = None) -> Array | float:
        """c(r): the squared error in `space`, or else in the target, over that in the sample."""
        match space or self.name:
            case "sample":
                return 1.0
            case "epsilon":
                return snr
            case "v":
                return 1 + snr
            case "flow":
                scale: Array = np.square(1 + np.sqrt(snr))
                return scale
            case "edm":
                return snr + self.sigma_data**-2
