import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

# HYPOTHESIS_PROFILE=long runs each property on many more, and on new, examples.
common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=50, derandomize=True, **common)
settings.register_profile("long", max_examples=5000, derandomize=False, print_blob=True, **common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
if settings().derandomize:
    # Hypothesis also draws the constants of whichever of our modules are imported by then, so a
    # seed would give other examples after other tests. It has no setting for that.
    providers.is_local_module_file = lambda _: False


def pytest_configure():
    """Elsewhere, a test skips if its optional dependency is missing. In CI that is a failure."""
    missing = [name for name in ("halide", "tvm", "playwright", "pyopencl") if not find_spec(name)]
    if missing and os.environ.get("CI") == "true":
        raise pytest.UsageError(f"CI needs {', '.join(missing)}: install the dev extra")


@pytest.fixture
def opencl():
    """Debian's pocl-opencl-icd and ocl-icd-opencl-dev run GPU schedules on the CPU."""
    if not any(Path("/etc/OpenCL/vendors").glob("*.icd")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs an OpenCL driver")
