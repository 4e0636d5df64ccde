import os

from hypothesis import HealthCheck, settings

# HYPOTHESIS_PROFILE=long runs each property on many more, and on new, examples.
common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=50, derandomize=True, **common)
settings.register_profile("long", max_examples=5000, derandomize=False, print_blob=True, **common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
