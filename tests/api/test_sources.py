"""One resolver for Python and the command, and `diff` on what it reads."""

import json
import random
import zipfile

import numpy as np
import pytest

import schedreg
from schedreg import ConfigError, build, diff, load
from tests import oracle
from tests.support import SD

ALPHA_BARS = np.array(oracle.alpha_bars(oracle.levels(SD)))


def test_a_bare_word_is_a_type_then_a_preset_then_a_file(cli, write):
    for name in ("karras", "sd3", "mine"):
        write("{type: flow_linear, steps: 1}", name)
    assert build("karras", steps=2) == [80, 0.002, 0]
    assert build("sd3").steps == 28
    assert build("mine") == build("./sd3") == build("./karras") == [1, 0]
    assert cli("build", "sd15:ddim", "steps=2").out == f"{build('sd15:ddim', steps=2).tolist()}\n"
    assert cli("check", "sdxl").out == "sdxl: ok, 2 schedules, no lock\n"
    assert cli("lock", "sdxl").status == 2


@pytest.mark.parametrize("name", ["ddpm", "flux_dev", "SDXL"])
def test_a_presets_name_is_reserved(name):
    registry = schedreg.Registry()
    with pytest.raises(schedreg.PluginError, match=f"hidden by the built-in.*mylab.{name}"):
        registry.register(lambda steps: [0.5], kind="flow", name=name)
    registry.register(lambda steps: [0.5], kind="flow", name=f"mylab.{name}")
    assert registry.build(use="ddpm").sigmas[-1] == pytest.approx(157.407, abs=1e-3)


def test_several_entries_need_a_choice():
    assert list(load("sdxl")) == ["train", "sample"]
    with pytest.raises(ConfigError, match="pick one, as in sdxl:train"):
        build("sdxl")


@pytest.mark.parametrize("ending", ["json", "npz", "txt"])
@pytest.mark.parametrize("source", ["sd15", "sd15:karras", "flux-dev", "ddpm"])
def test_our_own_output_reads_back(cli, source, ending):
    assert cli("build", source, "-o", file := f"out.{ending}").status == 0
    assert cli("diff", source, file).status == cli("diff", file, source).status == 0
    assert diff(source, file, view="log_snr").same == (ending != "txt" or source == "sd15")
    if ending != "txt":
        assert [s.fingerprint for s in load(file).values()] == [
            s.fingerprint for s in load(source).values()
        ]


def test_long_text_output_reads_back(cli):
    cli("build", "karras", "steps=200000", "-o", "out.txt")
    assert build("out.txt") == build("karras", steps=200_000)


@pytest.mark.parametrize(
    "content",
    [
        "[14.5, 2.5, 1e-1, 0]",
        "14.5 2.5 0.1",
        "14.5,2.5,.1,",
        "# sigmas: three\r\n14.5\r\n\r\n2.5  # half-way\r\n0.1\r\n",
        "[14.5  2.5\n  0.1]",
        "(14.5,\n 2.5, 0.1)",
        "- 14.5\n- 2.5\n- 0.1",
        "\ufeff[14.5, 2.5, 0.1]",
        "[14.5, 2.5, 0.1]\r\n".encode("utf-16"),
    ],
)
def test_numbers_as_people_save_them(write, content):
    assert build(write(content, "levels.txt")) == [14.5, 2.5, 0.1, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("14,6\n3,5\n", "decimal comma"),
        ("[14,6, 3,5]", "decimal comma"),
        ("9 14.6\n8 3.5\n", "several columns"),
        ("sigma\n14.6\n3.5", ":1: 'sigma' is not a number"),
        ("14.6\n3.5\nnan", ":3: 'nan' is not a number"),
        ("[14.6, ..., 3.5]", "'...' is not a number"),
        ("[14.6, 3.5", "not a number"),
        ("14.6\n#DIV/0!\n3.5", ":2: '#DIV/0!' is not a number"),
        ("####\n14.6\n3.5", ":1: '####' is not a number"),
        ("14.6,,3.5", "missing between"),
        ("[1, 3, 2]", "no schedule"),
        ("[0.9, 0.5, 0]", "unclear; give kind=sigma or kind=flow"),
    ],
)
def test_unclear_numbers_are_refused(write, content, message):
    with pytest.raises(ConfigError, match=message):
        build(write(content, "levels.txt"))


def test_quoted_cells_and_comments_give_the_plain_numbers(write):
    assert build(write('# sigmas\r\n#\r\n"14.6"\r\n"3.5" # last\r\n', "a.csv")) == [14.6, 3.5, 0]


def test_a_kind_is_inferred_only_if_no_other_fits(cli):
    assert [build(each).kind for each in ([0.1, 0.2], [3, 1], np.array([3.0, 0]))] == [
        "beta",
        "sigma",
        "sigma",
    ]
    np.save("levels.npy", [0.9, 0.5])
    assert [build("levels.npy", kind=kind).kind for kind in ("beta", "Flow")] == ["beta", "flow"]
    assert cli("build", "levels.npy", "kind=flow", "decimals=1").out == "[0.9, 0.5, 0.0]\n"
    assert diff("flux-schnell", [1, 0.75, 0.5, 0.25]).same
    assert diff([1, 0.5], {"type": "explicit_sigmas", "values": [1, 0.5]}).same
    with pytest.raises(ConfigError, match="unclear"):
        diff([1, 0.5], [1, 0.5])


class Explosive:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def test_numpy_files_never_unpickle(cli):
    array = np.array([Explosive()], dtype=object)
    np.save("a.npy", array)
    np.savez("a.npz", bad=array, good=[3.0, 1.0], grid=np.ones((2, 2)))
    for source in ("a.npy", "a.npz", "a.npz:bad"):
        with pytest.raises(ConfigError, match="cannot be read as plain numbers"):
            load(source)
    assert build("a.npz:good") == [3, 1, 0]
    with pytest.raises(ConfigError, match="shape \\(2, 2\\)"):
        build("a.npz:grid")


def test_an_archive_that_unpacks_too_far_is_refused(cli):
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("a.npy", b"")
        archive.filelist[0].file_size = 2**30
    with pytest.raises(ConfigError, match="256 MB"):
        load("a.npz")


@pytest.mark.parametrize("ending", ["json", "npz", "txt"])
def test_random_damage_to_our_output_is_never_a_traceback(cli, write, ending):
    cli("build", "sd15", "train.steps=30", "-o", f"out.{ending}")
    with open(f"out.{ending}", "rb") as stream:
        whole, rng, refused = stream.read(), random.Random(ending), 0
    for _ in range(150):
        at = rng.randrange(len(whole))
        damaged = whole[:at] + rng.choice([b"", rng.randbytes(1) + whole[at + 1 :]])
        try:
            dict(load(write(damaged, f"damaged.{ending}")))
        except ConfigError:
            refused += 1
    assert refused > 50


def test_a_checkpoints_alphas_cumprod(cli):
    cast = ALPHA_BARS.astype(np.float32)
    accumulated = np.cumprod(1 - np.array(oracle.levels(SD), np.float32))
    for stored in (cast, accumulated):
        assert diff("sd15:train", stored, view="alphas_cumprod", rtol=1e-5).same is True
        exact = diff("sd15:train", stored, view="alphas_cumprod")
        assert (exact.same, "only float32's precision" in str(exact)) == (False, True)
    other = diff("ddpm", cast, view="alpha_bar", rtol=1e-5)
    assert (other.same, "float32" in str(other)) == (False, False)
    assert "1000 numbers -> 999" in str(diff("sd15:train", cast[1:], view="alphas_cumprod"))
    np.save("stored.npy", cast)
    words = ["diff", "sd15:train", "stored.npy", "--view", "alphas_cumprod"]
    assert (cli(*words).status, cli(*words, "--rtol", "1e-5").status) == (1, 0)
    assert cli(*words).out == f"{diff('sd15:train', 'stored.npy', view='alphas_cumprod')}\n"


def test_rtol_and_views():
    assert diff([8, 2], [8, 2.001], rtol=1e-3).same
    assert not diff([8, 2], [8, 2.001], rtol=1e-4).same
    assert "float32" not in str(diff([8.1, 2.1], [8.1, 2.10001]))
    flow = {"type": "explicit_flow", "values": [0.75, 0.5]}
    assert diff(flow, build([3, 1]), view="sigmas").same
    assert not diff(flow, build([3, 1]), rtol=0.9).same
    assert diff("sd15:ddim", list(range(961, 0, -40)), view="timesteps").same


@pytest.mark.parametrize(
    ("options", "message"),
    [({"rtol": -1}, "rtol"), ({"rtol": float("nan")}, "rtol"), ({"view": "sigma"}, "mean sigmas")],
)
def test_bad_options(options, message):
    with pytest.raises(ConfigError, match=message):
        diff("ddpm", "ddpm", **options)


def test_a_diff_is_no_boolean():
    with pytest.raises(TypeError, match="`same`"):
        bool(diff("ddpm", "ddpm"))


def test_another_tools_file_is_a_source_with_its_notes(cli, write):
    path = write(json.dumps({"_class_name": "PNDMScheduler"}), "s.json")
    assert build(path) == build("ddpm")
    with pytest.warns(UserWarning, match="PNDM repeats"):
        assert build(f"{path}:sample", steps=4).timesteps.tolist() == [750, 500, 250, 0]
    used = write('{use: "s.json:sample", steps: 4}')
    assert load(used).notes[0].startswith("PNDM repeats")
    for attempt in (lambda: build(used), lambda: diff(used, "ddpm")):
        with pytest.warns(UserWarning, match="PNDM repeats"):
            attempt()
    assert cli("build", path, "steps=4").err.startswith("note: PNDM repeats")
    assert "convert it with" in cli("build", path, "rho=4").err
