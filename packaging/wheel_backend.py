"""Builds the wheel: as pip's backend (PEP 517), or as `wheel_backend.py BUILD PLATFORM FOLDER`.

The usual backends come from an index, which a compute node often cannot reach.
"""

from __future__ import annotations

import base64
import hashlib
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSION = re.findall(r"project\(gpuwhy VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
NAME = f"gpuwhy-{VERSION}"
METADATA = f"""Metadata-Version: 2.1
Name: gpuwhy
Version: {VERSION}
Summary: Which GPU is my job on, is it really being used, and if not, why?
License: MIT
Requires-Python: >=3.8
Classifier: Environment :: GPU :: NVIDIA CUDA
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Description-Content-Type: text/markdown

""".encode() + (ROOT / "docs/python.md").read_bytes()


def _contents(prefix: Path) -> dict[str, Path]:
    """Where the files of an installed prefix go in the wheel."""
    package = [*(ROOT / "python/gpuwhy").glob("*.py"), ROOT / "python/gpuwhy/py.typed"]
    command = [prefix / "bin/gpuwhy", *prefix.glob("lib/gpuwhy/*.so")]
    # pip's folders lie in no fixed relation, so the library has a command of its own beside it.
    package += [prefix / "lib/libgpuwhy.so.0", *command]
    files = {f"gpuwhy/{file.name}": file for file in package}
    files.update({f"{NAME}.data/scripts/{file.name}": file for file in command})
    shared = ("man/*/*", "bash-completion/*/*", "zsh/*/*", "gpuwhy/*.json")
    for file in (file for part in shared for file in prefix.glob("share/" + part)):
        files[f"{NAME}.data/data/{file.relative_to(prefix)}"] = file
    files[f"{NAME}.dist-info/LICENSE"] = prefix / "share/doc/gpuwhy/copyright"
    return files


def _write_wheel(prefix: Path, platform: str, folder: str) -> str:
    tag = f"py3-none-{platform}"
    about = f"Wheel-Version: 1.0\nGenerator: gpuwhy\nRoot-Is-Purelib: false\nTag: {tag}\n"
    members = {
        name: (file.read_bytes(), file.name == "gpuwhy" and file.parent.name == "bin")
        for name, file in sorted(_contents(prefix).items(), key=lambda one: ".dist-info" in one[0])
    }
    members[f"{NAME}.dist-info/METADATA"] = (METADATA, False)
    members[f"{NAME}.dist-info/WHEEL"] = (about.encode(), False)
    record = ""
    for name, (data, _) in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record += f"{name},sha256={digest},{len(data)}\n"
    members[f"{NAME}.dist-info/RECORD"] = (f"{record}{NAME}.dist-info/RECORD,,\n".encode(), False)
    with zipfile.ZipFile(Path(folder, f"{NAME}-{tag}.whl"), "w") as wheel:
        for name, (data, executable) in members.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100755 if executable else 0o100644) << 16
            wheel.writestr(member, data, zipfile.ZIP_DEFLATED)
    return f"{NAME}-{tag}.whl"


def _pack(build: str, platform: str, folder: str) -> str:
    with tempfile.TemporaryDirectory() as prefix:
        subprocess.run([ROOT / "packaging/stage", build, prefix], check=True)
        return _write_wheel(Path(prefix), platform, folder)


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """Compiles for this machine, and installs no system package."""
    with tempfile.TemporaryDirectory() as build:
        configure = ["cmake", "-S", str(ROOT), "-B", build, "-DCMAKE_BUILD_TYPE=Release"]
        configure += ["-DCMAKE_C_FLAGS_RELEASE=-O2", *os.environ.get("CMAKE_FLAGS", "").split()]
        jobs = os.environ.get("JOBS", str(len(os.sched_getaffinity(0))))
        try:
            subprocess.run(configure, check=True)
        except (FileNotFoundError, subprocess.CalledProcessError):
            sys.exit(
                "Building gpuwhy needs CMake, a C compiler and the headers of a few libraries "
                "(docs/building.md). The wheel from `make wheel` needs none of them."
            )
        subprocess.run(["cmake", "--build", build, "-j", jobs, "--target", "shipped"], check=True)
        return _pack(build, re.sub(r"[-.]", "_", sysconfig.get_platform()), wheel_directory)


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    with tempfile.NamedTemporaryFile() as about:
        about.write(METADATA)
        about.flush()
        os.chmod(about.name, 0o644)
        with tarfile.open(Path(sdist_directory, f"{NAME}.tar.gz"), "w:gz") as archive:
            archive.add(about.name, f"{NAME}/PKG-INFO")
            for name in filter(None, tracked.split("\0")):
                archive.add(ROOT / name, f"{NAME}/{name}")
    return f"{NAME}.tar.gz"


if __name__ == "__main__":
    print(Path(sys.argv[3], _pack(*sys.argv[1:])))
