"""The Halide pipelines that the corpus was printed from."""

from tests.corpus.pipelines import images, plain, schedules, sequences  # noqa: F401
from tests.corpus.pipelines.case import BUILDERS, GPU_TARGETS, Case

CPU_CASES = sorted(set(BUILDERS) - set(GPU_TARGETS))

__all__ = ["CPU_CASES", "GPU_TARGETS", "Case"]
