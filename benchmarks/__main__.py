import compileall
import os
import platform
import sys
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version

import schedreg

PARTS = ("peers", "catalogue", "commands", "training", "features", "masked", "fitting")

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"unknown part {unknown.pop()}; choose from {', '.join(PARTS)}")

# As pip does on installing; a checkout would otherwise pay for compiling in every process.
compileall.compile_dir(os.path.dirname(schedreg.__file__), quiet=1)
print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores", end="")
for package in ("numpy", "pydantic", "torch", "diffusers", "hydra-core"):
    try:
        print(f", {package} {version(package)}", end="")
    except PackageNotFoundError:
        print(f", no {package}", end="")
print()
for part in sys.argv[1:] or PARTS[:-1]:  # fitting takes over an hour, and downloads two models
    print()
    import_module(f"benchmarks.{part}").main()
