"""The loops in the masked plugin's README."""

import json
import math
import re
from importlib.util import find_spec

import pytest

from tests.support import ROOT, python

REPORT = """
counts_up = (x.diff() % VOCABULARY == 1).all(1) & (x != MASK).all(1)
bound = LENGTH * sum(loss(tokens).item() for tokens in data) / len(data)
print([bound, counts_up.float().mean().item()])
"""


@pytest.mark.skipif(not find_spec("torch"), reason="needs torch")
def test_the_masked_loops_learn_the_toy_data(masked_site):
    readme = (ROOT / "plugins" / "schedreg-masked" / "README.md").read_text(encoding="utf-8")
    loops = re.findall(r"^```python\n(.*?)^```", readme, re.M | re.S)
    code = "\n".join(["import torch; torch.manual_seed(0)", *loops, REPORT])
    result = python("-c", code, path=[masked_site])
    assert result.status == 0, result.err
    bound, valid_share = json.loads(result.out)
    # There are ten sequences, so a perfect network's bound is ln 10.
    assert bound == pytest.approx(math.log(10), rel=0.1)
    assert valid_share > 0.9
