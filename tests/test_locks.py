import json
import os
import random
import shutil

import numpy as np
import pytest

import schedreg
from schedreg import ConfigError, load
from schedreg.schedules import Karras, Linear
from tests import oracle
from tests.support import CONFIGS, DATA, SD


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
        (lambda text: "[]", "damaged or truncated"),
        (lambda text: text.replace("0.00085, 0.0008", "0.00086, 0.0008"), "fingerprint"),
        (lambda text: text.replace('"kind": "beta",', ""), "kind: Field required"),
        (lambda text: text.replace('"lock_version": 1', '"lock_version": 2'), "upgrade schedreg"),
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
    lock.write_text(newer := old.replace('"lock_version": 1', '"lock_version": 2'))
    assert "upgrade schedreg" in cli("lock", config).err
    assert lock.read_text() == newer


@pytest.mark.filterwarnings("default")
def test_clamped_timesteps_warn_into_and_out_of_a_lock(cli, write):
    path = write(json.dumps({"type": "karras", "steps": 3, "sigma_max": 80, "model": SD}))
    assert "clamped" in cli("lock", path).err
    assert "clamped" in cli("build", "exp.lock.json", "--format", "json").err
