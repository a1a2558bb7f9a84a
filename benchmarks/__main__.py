import os
import platform
import sys
from importlib.metadata import PackageNotFoundError, version

from benchmarks import catalogue, commands, peers

PARTS = {"peers": peers.main, "types": catalogue.main, "commands": commands.main}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"unknown part {unknown.pop()}; choose from {', '.join(PARTS)}")

print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores", end="")
for package in ("numpy", "pydantic", "torch", "diffusers", "hydra-core"):
    try:
        print(f", {package} {version(package)}", end="")
    except PackageNotFoundError:
        print(f", no {package}", end="")
print()
for part in sys.argv[1:] or PARTS:
    print()
    PARTS[part]()
