"""The manual's rows for other trainers, against numbers recorded from their own code."""

import json
import re

import pytest
import yaml

from schedreg import build
from tests.support import DATA, ROOT, assert_call_matches

CASES = {c["id"]: c for c in map(json.loads, (DATA / "training.jsonl").read_text().splitlines())}
PAGE = (ROOT / "docs" / "training.md").read_text(encoding="utf-8").partition("## It is called")[2]
ROWS = re.findall(r"^\| [^|]+ \| ([^|]+) \|(?: ([\w, ]+) \|)? `(\{.*\})` \|$", PAGE, re.M)
CASES_OF_ROW = {
    "`logit_normal`, `logit_mean` 1, `logit_std` 0.6, `shift` 6": "diffusers-logit-normal-4",
    "`mode`, `mode_scale` 1.29": "diffusers-mode-1",
    "any other `weighting_scheme`": "diffusers-uniform-1",
    "`timestep_bias_*`: the last quarter twice as often": "diffusers-bias-1",
    "T2I-Adapter's cubic": "diffusers-cubic-1",
    "`P_mean` -1.2, `P_std` 1.2": "edm-1 kdiff-lognormal-1",
    "`VELoss`'s draw": "edm-ve-1",
    "`P_mean` -1.2, `P_std` 1.5, in units of `sigma_data` 16": "boltz-1",
    "`loguniform`, 0.01 to 160": "kdiff-loguniform-1",
    "`loglogistic`, `loc` -0.7": "kdiff-loglogistic-2",
    "`cosine` or `v-diffusion`, `sigma_data` 0.5": "kdiff-cosine-1",
    "`sigmoid`, `sigmoid_scale` 1.3": "kohya-flux-2",
    "`shift`, `discrete_flow_shift` 7": "musubi-1",
    "`flux_shift`, 1024 x 1024": "kohya-flux-6",
    "`min_timestep` 100, `max_timestep` 800": "kohya-timesteps-2",
    "`logsnr`, `logit_mean` 1, `logit_std` 1": "musubi-8",
    "`timestep_type` `sigmoid`": "aitk-4",
    "`linear`": "aitk-1",
    "`shift`, on a model with a fixed shift of 3": "aitk-5",
    "`content`": "aitk-2",
    "`style`": "aitk-3",
    "its default": "simpletuner-1",
    "`flow_use_beta_schedule`, 2 and 2": "simpletuner-4",
    "`LOGIT_NORMAL`, bias 0.4, weight 0.5, shift 2": "onetrainer-3",
    "`HEAVY_TAIL`, weight 1.29, strengths 0.25 to 0.75, shift 3": "onetrainer-4",
    "`COS_MAP`, likewise": "onetrainer-5",
    "`COS_MAP` before December 2026": "onetrainer-6",
    "`trunc_logit_normal`": "stable-audio-1",
    "`snr_gamma` or `min_snr_gamma` 5": (
        "diffusers-min-snr-1 diffusers-min-snr-2 kohya-min-snr-1 kohya-min-snr-2"
    ),
    "`sigma_sqrt`": "diffusers-sd3-weight-1 diffusers-sd3-weight-2",
    "`cosmap`": "diffusers-sd3-weight-3",
    "`cosmap` with `precondition_outputs`": "diffusers-sd3-weight-4",
    "`EDMLoss`": "edm-weight-1 edm2-weight-1 cm-weight-3",
    "`VELoss`": "edm-ve-weight-1 cm-weight-1",
    "`uniform`": "cm-weight-5",
    "`snr+1`": "cm-weight-2",
    "`truncated-snr`": "cm-weight-4",
    "`karras`": "kdiff-weight-1",
    "`snr`": "kdiff-weight-4",
    "`soft-min-snr`; `bias` is -2 ln `sigma_data`": "kdiff-weight-2",
    "`debiased_estimation_loss`": "kohya-debiased-1",
    "`debiased_estimation_loss` with `v_parameterization`": "kohya-debiased-v-1 kohya-debiased-v-3",
    "`scale_v_pred_loss_like_noise_pred`": "kohya-scale-v-1",
    "`min_snr_gamma` 5, **on v models too**": "aitk-weight-1 aitk-weight-4",
    "`snr_gamma` 5, **on v models too**": "aitk-weight-3 aitk-weight-5",
    "`training_weight`": "diffsynth-bell-1 aitk-bell-1",
    "sigmoid weighting, bias -3": "sid2-1",
}


def test_every_row_is_read():
    assert [there for there, _, _ in ROWS] == list(CASES_OF_ROW)
    assert len(ROWS) == PAGE.count("\n|") - 4


@pytest.mark.parametrize(("there", "targets", "here"), ROWS, ids=[row[0] for row in ROWS])
def test_a_row_gives_the_trainers_numbers(there, targets, here):
    cases, row = [CASES[name] for name in CASES_OF_ROW[there].split()], yaml.safe_load(here)
    if targets:
        assert {case["config"]["target"] for case in cases} == set(targets.split(", "))
    for case in cases:
        model = case["config"].get("table")
        if targets:
            config = case["config"] | {"weighting": row}
        else:
            config = row | {"table": model} if row.get("table") == "train" else row
        assert_call_matches(build(config), case | {"rtol": max(case["rtol"], 1e-6)})
