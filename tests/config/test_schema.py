import json

import jsonschema
import pytest
import yaml

from tests.support import CONFIGS, REFERENCE, ROOT, python


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(python("-m", "schedreg", "schema").out)
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_it_passes_shipped_configs_and_reference_cases(validator):
    configs = [yaml.safe_load(path.read_text()) for path in CONFIGS.glob("*.yaml")]
    configs += [case["config"] for case in REFERENCE.values()]
    configs += [
        yaml.safe_load(path.read_text()) for path in (ROOT / "schedreg/_presets").glob("*.yaml")
    ]
    configs.append({"type": "karras", "steps": 4, "then": [{"type": "denoise", "keep": 2}]})
    configs.append({"type": "karras", "sweep": {"steps": [2, 3]}})
    assert [config for config in configs if not validator.is_valid(config)] == []


@pytest.mark.parametrize(
    "text",
    [
        "{type: karras, steps: 5, sigma_mx: 3}",
        "{type: karas, steps: 5}",
        "{type: karras}",
        "{type: karras, steps: 1}",
        "{type: karras, steps: 5, decimals: many}",
        "{type: karras, steps: 5, model: {type: karras, steps: 5}}",
        "{type: karras, steps: 5, model: {type: linear, steps: 5, bta_end: 0.1}}",
        "{type: karras, steps: 5, transforms: [{type: shift, facter: 2}]}",
        "{schedules: {a: {type: karras, steps: 5, rhoo: 3}}}",
        "{type: karras, steps: 5, then: [{type: shift, facter: 2}]}",
        "{type: train_mixture, parts: [{type: train_uniform, mu: 1}], shares: [1]}",
        "{shedules: {a: {type: karras, steps: 5}}}",
    ],
)
def test_it_rejects_a_typo(validator, text):
    assert not validator.is_valid(yaml.safe_load(text))
