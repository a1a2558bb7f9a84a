import json
import os
import random
import shutil
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

import schedreg
from schedreg import ConfigError, load
from schedreg._config import evaluation
from schedreg._stored.lock_format import dump_lock
from schedreg.maths import timesteps_of
from schedreg.schedules import Karras, Linear
from tests import oracle
from tests.support import CONFIGS, DATA, SD

KARRAS = "{type: karras, steps: 3}"


@pytest.fixture
def locked(cli, tmp_path):
    path = tmp_path / "exp.yaml"
    shutil.copy(CONFIGS / "rho-sweep.yaml", path)
    assert cli("lock", "exp.yaml") == (0, "exp.lock.json: locked 4 schedules\n", "")
    return path, tmp_path / "exp.lock.json"


def scale(monkeypatch, cls, factor):
    compute = cls.compute
    monkeypatch.setattr(cls, "compute", lambda self: compute(self) * factor)


def test_a_lock_is_complete_repeatable_and_loads(cli, locked):
    config, lock = locked
    first = lock.read_bytes()
    cli("lock", config)
    assert lock.read_bytes() == first
    entry = json.loads(first)["schedules"]["sample[rho=7]"]
    origin = {"package": "schedreg", "version": schedreg.__version__}
    assert entry["packages"] == {"karras": origin, "scaled_linear": origin}
    for stored in (load(lock), schedreg.loads(lock.read_text())):
        for name, schedule in load(config).items():
            assert stored[name].fingerprint == schedule.fingerprint
            assert stored[name].config == schedule.config
    assert cli("check", config, lock).status == 0


@pytest.mark.filterwarnings("ignore:.*runs from 80")
def test_the_version_1_lock_opens_whole_and_checks_clean(cli):
    stored = load(DATA / "v1.lock.json")
    assert list(stored) == list(load(DATA / "v1.yaml"))
    assert stored["edm"] == oracle.schedule({"type": "karras", "steps": 18}, 4)
    expected = oracle.schedule(
        {"type": "karras", "steps": 6, "rho": 3, "model": SD | {"steps": 50}}
    )
    assert stored["sample[rho=3]"].values == pytest.approx(expected, rel=1e-7)
    assert all(schedreg.build(each.config) == pytest.approx(each[:]) for each in stored.values())
    assert cli("check", DATA / "v1.yaml").out.endswith("as locked\n")


def test_check_reports_added_removed_and_changed(cli, locked):
    config, _ = locked
    config.write_text(config.read_text().replace("12]", "9]").replace("steps: 30", "steps: 31"))
    status, out, _ = cli("check", config)
    assert status == 1
    for part in ("[rho=9]: added", "[rho=12]: removed", "[rho=3]: changed", "steps: 30 -> 31"):
        assert part in out
    assert "train" not in out


def test_an_edit_or_version_with_the_same_numbers_is_no_drift(cli, locked):
    config, lock = locked
    config.write_text(config.read_text().replace("1000}", "1e3, decimals: 10}"))
    lock.write_text(lock.read_text().replace(f'"{schedreg.__version__}"', '"0.0.1"'))
    assert cli("check", config).status == 0


# At 9 steps and 6 places, beta 1 is 0.0025875: a tie.
TIED = "{type: linear, steps: 9, decimals: 6}"


@pytest.mark.parametrize("text", [TIED, f"{{type: karras, steps: 4, model: {TIED}}}"])
def test_a_last_bit_across_a_tie_is_no_drift(text, cli, write, monkeypatch):
    path = write(text)
    with monkeypatch.context() as other_machine:
        scale(other_machine, Linear, 1 - 4e-16)
        cli("lock", path)
    scale(monkeypatch, Linear, 1 + 4e-16)
    assert load(path)["exp"] != load("exp.lock.json")["exp"]
    assert cli("check", path).status == 0
    scale(monkeypatch, Linear, 1 + 1e-6)
    assert cli("check", path).status == 1


def test_one_unit_in_the_last_place_is_drift(cli, write, monkeypatch):
    path = write("{type: karras, steps: 2}")
    cli("lock", path)
    scale(monkeypatch, Karras, 1 + 1e-6)
    status, out, _ = cli("check", path)
    assert status == 1
    assert "1 of 3 differ, by up to 0.0001" in out
    assert "80.0 -> 80.0001" in out


def test_unrounded_values_tolerate_last_bits_only(cli, write, monkeypatch):
    path = write("{type: karras, steps: 9, decimals: null}")
    cli("lock", path)
    scale(monkeypatch, Karras, np.nextafter(1, 2))
    assert cli("check", path).status == 0
    scale(monkeypatch, Karras, 1 + 1e-9)
    assert cli("check", path).status == 1


def test_a_failed_run_leaves_the_old_lock(cli, locked, monkeypatch):
    config, lock = locked
    old, text = lock.read_bytes(), config.read_text()
    config.write_text(text.replace("12]", "0.001]"))
    assert cli("lock", config).status == 2

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    config.write_text(text.replace("12]", "9]"))
    monkeypatch.setattr(os, "fsync", full_disk)
    assert "cannot write it: No space left" in cli("lock", config).err
    assert lock.read_bytes() == old
    assert sorted(os.listdir()) == ["exp.lock.json", "exp.yaml"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged or truncated"),
        (lambda text: "", "damaged or truncated"),
        (lambda text: text[:12], "damaged or truncated"),
        (lambda text: text[:30], "damaged or truncated"),
        (lambda text: f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> b\n", "damaged or truncated"),
        (lambda text: text.replace("0.00085, 0.0008", "0.00086, 0.0008"), "fingerprint"),
        (lambda text: text.replace('"kind": "beta",', ""), "kind: Field required"),
        (lambda text: text.replace('"lock_version": 1', '"lock_version": 9'), "upgrade schedreg"),
    ],
)
def test_a_damaged_lock_is_a_clear_error(damage, message, cli, locked):
    config, lock = locked
    lock.write_text(damage(lock.read_text()))
    with pytest.raises(ConfigError, match=message):
        load(lock)
    assert cli("check", config).status == 2
    if "upgrade" not in message:
        assert cli("lock", config).status == cli("check", config).status == 0


def test_random_damage_never_changes_a_number_silently(write):
    rng, whole = random.Random(5), (DATA / "v1.lock.json").read_bytes()
    numbers = [each.fingerprint for each in load(DATA / "v1.lock.json").values()]
    for _ in range(300):
        at = rng.randrange(len(whole))
        path = write(
            whole[:at] + bytes([rng.choice(b'019-"{],n\xff')]) + whole[at + 1 :], "a.lock.json"
        )
        try:
            assert [each.fingerprint for each in load(path).values()] == numbers
        except ConfigError:
            continue


def test_a_lock_survives_reformatting(cli, locked):
    config, lock = locked
    text = json.dumps(json.loads(lock.read_text()), indent=4, sort_keys=True)
    lock.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert cli("check", config).status == 0


def test_a_lock_remembers_its_key(cli, write):
    path = write("a: {type: karras, steps: 3}\nb: {type: linear, steps: 3}")
    assert cli("lock", path, "--key", "a").status == 0
    assert cli("check", path).out.endswith("as locked\n")
    assert cli("diff", path, "exp.lock.json", "--key", "a").status == 0
    assert "was made for --key a" in cli("lock", path, "--key", "b").err


def test_check_goes_through_every_file_and_returns_the_worst(cli, locked):
    status, out, err = cli("check", "missing.yaml", locked[0])
    assert (status, "as locked" in out, "no such file" in err) == (2, True, True)


def test_a_locks_numbers_cannot_be_overridden(locked):
    with pytest.raises(ConfigError, match="is a lock"):
        load(locked[1], overrides={"train.steps": 3})


def test_a_newer_lock_or_another_files_lock_is_not_replaced(cli, locked, write):
    config, lock = locked
    old = lock.read_text()
    assert "is the lock of" in cli("lock", write('{"type": "linear", "steps": 2}', "exp.json")).err
    assert cli("build", config, "-o", lock).status == 2
    assert lock.read_text() == old
    lock.write_text(newer := old.replace('"lock_version": 1', '"lock_version": 9'))
    assert "upgrade schedreg" in cli("lock", config).err
    assert lock.read_text() == newer


@pytest.mark.filterwarnings("default")
def test_clamped_timesteps_warn_into_and_out_of_a_lock(cli, write):
    path = write(json.dumps({"type": "karras", "steps": 3, "sigma_max": 80, "model": SD}))
    assert "clamped" in cli("lock", path).err
    assert "clamped" in cli("build", "exp.lock.json", "--format", "json").err


@pytest.mark.parametrize(
    "content",
    [
        '{"name": "x"}',
        "[]",
        '{"lock_version": 1, "packages": {}}',
        '<<<<<<< HEAD\n{"lock_version": 1, "ending": ".yaml"\n=======\n{"lock_version": 9\n>>>>>>>',
    ],
)
def test_what_is_not_our_own_lock_is_never_replaced(cli, locked, content):
    config, lock = locked
    lock.write_text(content)
    assert cli("lock", config).status == cli("check", config).status == 2
    assert lock.read_text() == content


@pytest.mark.parametrize("mode", [0o000, 0o444])
def test_an_unreadable_or_read_only_lock_is_not_replaced(cli, locked, mode):
    config, lock = locked
    old = lock.read_bytes()
    config.write_text(config.read_text().replace("12]", "9]"))
    lock.chmod(mode)
    assert cli("lock", config).status == 2
    lock.chmod(0o644)
    assert lock.read_bytes() == old


def test_a_damaged_lock_still_knows_its_key(cli, write):
    path = write("a: {type: karras, steps: 3}")
    cli("lock", path, "--key", "a")
    lock = path.with_name("exp.lock.json")
    whole = lock.read_text()
    lock.write_text(whole[:150])
    assert cli("lock", path).status == 0
    assert lock.read_text() == whole


@pytest.mark.parametrize("target", ["c.yaml", "exp.yaml", "exp.lock.json"])
def test_a_lock_is_not_written_through_a_link_to_another_file(cli, locked, write, target):
    write(KARRAS, "c.yaml")
    os.symlink(target, "c.lock.json")
    old = Path(target).read_bytes()
    assert cli("lock", "c.yaml").status == 2
    assert Path(target).read_bytes() == old


@pytest.mark.parametrize("word", ["steps=20", "missing.yaml"])
def test_lock_refuses_a_stray_word_before_it_writes(cli, write, word):
    status, _, err = cli("lock", write(KARRAS), word)
    assert (status, word in err, os.listdir()) == (2, True, ["exp.yaml"])


@pytest.mark.parametrize(
    ("old", "new", "config", "orphan"),
    [
        ("exp.yaml", "new.yaml", "new.yaml", "exp.lock.json"),
        ("exp.lock.json", "new.lock.json", "exp.yaml", "new.lock.json"),
    ],
)
def test_a_rename_does_not_make_check_pass(cli, locked, old, new, config, orphan):
    os.rename(old, new)
    status, out, _ = cli("check", config)
    assert (status, f"{orphan} belongs to no config" in out) == (1, True)


def test_a_neighbours_lock_and_another_tools_are_no_orphans(cli, locked, write):
    write('{"lockfileVersion": 3}', "packages.lock.json")
    assert cli("check", write(KARRAS, "c.yaml")).status == 0


def test_a_dangling_link_is_not_the_lack_of_a_lock(cli, write):
    os.symlink("gone", "exp.lock.json")
    status, _, err = cli("check", write(KARRAS))
    assert (status, "is a link to gone" in err) == (2, True)


def test_a_lock_can_be_demanded(cli, locked, write):
    config, _ = locked
    bare = [write(KARRAS, name) for name in ("a.yaml", "b.yaml")]
    assert cli("check", "--locked", config).status == 0
    status, out, _ = cli("check", "--locked", config, *bare)
    assert (status, "a.yaml: no lock" in out, "b.yaml: no lock" in out) == (1, True, True)
    assert load(config, locked=True) == load(config)
    with pytest.raises(ConfigError, match="a.yaml: has no lock"):
        load(bare[0], locked=True)
    with pytest.raises(ConfigError, match="train: changed"):
        load(config, overrides={"train.steps": 999}, locked=True)


def test_a_sweep_spelt_another_way_is_no_drift(cli, write):
    text = "{{type: karras, sweep: {{{}}}}}".format
    cli("lock", write(text("rho: [3, 7], steps: [4]"), "c.yaml"))
    path = write(text("steps: [4], rho: [3.0, 7.0]"), "c.yaml")
    assert cli("check", path).status == cli("diff", path, "c.lock.json").status == 0
    assert "c[steps=4,rho=3.0]" in load(path)
    assert cli("check", write(text("steps: [4], rho: [3.0, 7.5]"), "c.yaml")).status == 1


def test_a_swept_model_is_stored_once(cli, write):
    model = {"type": "explicit_betas", "values": np.linspace(1e-5, 1e-3, 8000).round(9).tolist()}
    sweep = {"rho": [3 + i / 100 for i in range(130)]}
    path = write(json.dumps({"type": "karras", "steps": 3, "model": model, "sweep": sweep}))
    assert cli("lock", path).status == cli("check", "--locked", path).status == 0
    assert os.path.getsize("exp.lock.json") < 4 * path.stat().st_size
    assert load("exp.lock.json")["exp[rho=4.0]"].config == load(path)["exp[rho=4.0]"].config


@pytest.mark.filterwarnings("ignore:.*runs from 80")
def test_a_lock_of_format_1_is_written_as_it_was_stored(cli):
    shutil.copy(DATA / "v1.yaml", "v1.yaml")
    cli("lock", "v1.yaml")
    written, stored = (json.loads(Path(at, "v1.lock.json").read_text()) for at in (".", DATA))
    assert written["lock_version"] == 1
    for name in ("train", "edm", "sample[rho=3]"):  # the unrounded ones may differ by machine
        text = json.dumps(written["schedules"][name]).replace(schedreg.__version__, "0.1.0")
        assert text == json.dumps(stored["schedules"][name])


def test_a_name_too_long_for_a_lock(cli, write):
    path = write(KARRAS, "x" * 249 + ".yaml")
    assert cli("check", path).out.endswith("no lock\n")
    status, _, err = cli("lock", path)
    assert (status, "too long" in err) == (2, True)


def test_drift_in_timesteps_alone(cli, write):
    text = "{{type: explicit_sigmas, values: [3, 1], model: {{type: linear, steps: {}}}}}".format
    cli("lock", write(text(1000)))
    status, out, _ = cli("check", write(text(900)))
    assert (status, "timesteps: 2 of 2 differ" in out, "values: " in out) == (1, True, False)


def test_drift_in_timesteps_on_the_same_model(cli, write, monkeypatch):
    path = write(json.dumps({"type": "karras", "steps": 3, "model": SD}))
    cli("lock", path)
    monkeypatch.setattr(evaluation, "timesteps_of", lambda *given: 0.999 * timesteps_of(*given))
    assert cli("check", path).status == 1


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{type: explicit_flow, values: [1, 0.5]}", "{type: explicit_sigmas, values: [1, 0.5]}"),
        ("{type: karras, steps: 3, decimals: 4}", "{type: karras, steps: 3, decimals: 8}"),
    ],
    ids=["kind", "places"],
)
def test_drift_in_kind_or_places_alone(cli, write, before, after):
    cli("lock", write(before))
    assert cli("check", write(after)).status == 1


class Mixture(schedreg.SigmaConfig):
    type: Literal["test.mixture"] = "test.mixture"
    inner: schedreg.SigmaConfig
    others: tuple[tuple[float, schedreg.FlowConfig], ...]

    def compute(self):
        return self.inner.compute()


def test_packages_cover_a_config_in_any_field():
    flow = {"type": "flow_linear", "steps": 2, "transforms": [{"type": "shift", "factor": 2}]}
    config = Mixture(steps=2, inner={"type": "karras", "steps": 2}, others=[(1, flow)])
    lock = json.loads(dump_lock([("a", config, schedreg.build(config))], ".yaml", None))
    assert list(lock["schedules"]["a"]["packages"]) == [
        "test.mixture",
        "karras",
        "flow_linear",
        "shift",
    ]
