"""Builds bridge.cpp against the installed Halide, once, and keeps the result."""

from __future__ import annotations

import ctypes
import hashlib
import importlib
import importlib.metadata
import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

_SOURCE = Path(__file__).with_name("bridge.cpp")
_FLAGS = ("-std=c++17", "-O1", "-shared", "-fPIC")
_INSTALL = "Run: pip install halide==21.0.0"


class PluginUnavailableError(RuntimeError):
    """The plug-in cannot be built or loaded here. The message says what to do."""


def import_halide() -> Any:
    try:
        return importlib.import_module("halide")
    except ImportError as error:
        message = f"the plug-in needs the halide package ({error}). {_INSTALL}"
        raise PluginUnavailableError(message) from None


def load_library() -> ctypes.CDLL:
    # Importing Halide also loads the libHalide that our library then binds to.
    halide_folder = Path(import_halide().install_dir())
    path = _cache_folder() / _library_name()
    if not path.exists():
        _build(halide_folder, path)
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        message = f"cannot load the plug-in ({error}). Delete {path} to have it built again."
        raise PluginUnavailableError(message) from None


def _cache_folder() -> Path:
    if chosen := os.environ.get("TRIM_NOOPS_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "trim-noops"


def _library_name() -> str:
    try:
        version = importlib.metadata.version("halide")
    except importlib.metadata.PackageNotFoundError:
        version = "a build that pip did not install"
    if version.partition(".")[0] != "21":
        raise PluginUnavailableError(f"the plug-in needs Halide 21, not {version}. {_INSTALL}")
    digest = hashlib.sha256(_SOURCE.read_bytes() + " ".join(_FLAGS).encode()).hexdigest()
    return f"halide-{version}-{sysconfig.get_platform()}-{digest[:16]}.so"


def _compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CXX", ""))
    candidates = [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]
    for command in candidates:
        if shutil.which(command[0]):
            return command
    tried = ", ".join(command[0] for command in candidates)
    raise PluginUnavailableError(
        f"the plug-in is built on first use, and there is no C++ compiler (tried {tried}). "
        "Install g++ or clang++, or set CXX to a C++17 compiler."
    )


def _build(halide_folder: Path, path: Path) -> None:
    """Rival processes each build a copy, and rename it into place once it is whole."""
    command = [*_compiler(), *_FLAGS, f"-I{halide_folder / 'include'}", str(_SOURCE)]
    command += [f"-L{halide_folder / folder}" for folder in ("lib64", "lib")] + ["-lHalide"]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            built = Path(scratch, path.name)
            done = subprocess.run(
                [*command, "-o", built], capture_output=True, text=True, errors="replace"
            )
            if done.returncode:
                raise PluginUnavailableError(
                    "the plug-in did not compile. Set CXX to a working C++17 compiler.\n"
                    f"{shlex.join(command)}\n{done.stderr[-2000:]}"
                )
            built.replace(path)
    except OSError as error:
        raise PluginUnavailableError(
            f"cannot build the plug-in in {path.parent} ({error}). "
            "Set TRIM_NOOPS_CACHE to a folder that you can write to."
        ) from None
