"""Each record of a trace is about its own loop, wherever that stands."""

from halide_ir import parse
from trim_noops import Outcome, Trace, trim_no_ops


def test_records_follow_the_loops_of_the_input():
    trace = Trace()
    program = parse("""
        for (a, 0, 9) {
         visit(a)
         for (b, 0, 9) { if (b < 3) { visit(b) } }
        }
        if (0 < k) {
         for (c, 0, 9) { visit(c) }
        } else {
         for (d, 0, 9) { f[d] = f[d] }
        }
        for (e, 0, 25) { if (e/5 < e % 5) { visit(e) } }
        for (g, 0, 9) { visit(g) }
    """)
    trim_no_ops(program, trace=trace)
    assert [(record.name, record.outcome) for record in trace.loops] == [
        ("a", Outcome.KEPT),
        ("b", Outcome.TRIMMED),
        ("c", Outcome.ALWAYS_WORKS),
        ("d", Outcome.REMOVED),
        ("e", Outcome.TRIMMED),
        ("e.chunk", Outcome.TRIMMED),
        ("e.within", Outcome.TRIMMED),
        ("g", Outcome.ALWAYS_WORKS),
    ]
