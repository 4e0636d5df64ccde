"""What `import halide_ir` loads."""

import subprocess
import sys


def test_the_interpreter_loads_on_first_use():
    script = """
import sys, halide_ir
assert set(halide_ir.__all__) <= set(dir(halide_ir))
assert not hasattr(halide_ir, "Machine")
expr = halide_ir.parse_expr("1 + 2")
assert "halide_ir.interpreter" not in sys.modules
from halide_ir import *
assert evaluate is sys.modules["halide_ir.interpreter"].evaluate
"""
    subprocess.run([sys.executable, "-c", script], check=True)
