"""Pickles from 0.2.0 look for `Experiment` and `Comparison` in modules under this name."""

import sys

from schedreg._comparison import pairs
from schedreg._experiments import experiment

sys.modules[f"{__name__}.experiment"] = experiment
sys.modules[f"{__name__}.comparison"] = pairs
