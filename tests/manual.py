"""Runs the examples of one page of the manual, in order, in the current folder.

A block whose first line is `# name.ext` is written to that file. `python` blocks run, `pycon` ones
are doctests, and `console` ones run in a shell and must print what they show (`...` is anything).
A command must exit with 0, unless `$ echo $?` follows and shows another status.
"""

import doctest
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

from tests.support import CONFIGS

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_page(page):
    """Return how many blocks ran."""
    shutil.copytree(CONFIGS, "configs")
    namespace = {"__name__": page.stem}
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    blocks = [(language, body) for language, body in blocks if language not in ("sh", "text")]
    for language, body in blocks:
        if named := re.match(r"# ([\w./-]+\.\w+)\n", body):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(body, encoding="utf-8")
        elif language == "python":
            exec(compile(body, page.name, "exec", dont_inherit=True), namespace)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(body, namespace, page.name, None, 0)
            report = []
            doctest.DocTestRunner(optionflags=FLAGS).run(test, out=report.append, clear_globs=False)
            assert not report, "".join(report)
            namespace = test.globs
        else:
            assert language == "console", f"this block would not be run:\n{body}"
            for example in re.split(r"^\$ (?!echo \$\?)", body, flags=re.M)[1:]:
                shown, _, status = example.partition("$ echo $?\n")
                run_command(*shown.split("\n", 1), int(status or 0))
    return len(blocks)


def run_command(command, expected, status):
    site = str(Path("site").absolute())
    environment = os.environ | {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        "COLUMNS": "80",
        "PYTHONUTF8": "1",
        "PYTHONUNBUFFERED": "1",
        # So that `pip install` stays offline and inside the folder.
        **{"PYTHONPATH": site, "PIP_TARGET": site, "PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1"},
        **{"PIP_NO_BUILD_ISOLATION": "0", "PIP_QUIET": "0"},
    }
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    done = subprocess.run(command, shell=True, env=environment, timeout=300, **output)
    printed = done.stdout
    assert done.returncode == status, f"$ {command}\n{printed}"
    assert doctest.OutputChecker().check_output(expected, printed, FLAGS), f"$ {command}\n{printed}"
