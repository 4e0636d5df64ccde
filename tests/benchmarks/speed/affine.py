"""The iterations in which each guarded store works, as isl sets, and isl's loops for them."""

import functools
import operator
from typing import NamedTuple

import islpy as isl

import halide_ir as ir
from trim_noops import no_op_condition

_OPERATIONS = {
    ir.Add: operator.add, ir.Sub: operator.sub, ir.Min: isl.PwAff.min, ir.Max: isl.PwAff.max,
    ir.EQ: isl.PwAff.eq_set, ir.NE: isl.PwAff.ne_set, ir.LT: isl.PwAff.lt_set,
    ir.LE: isl.PwAff.le_set, ir.GT: isl.PwAff.gt_set, ir.GE: isl.PwAff.ge_set,
    ir.And: operator.and_, ir.Or: operator.or_, ir.Not: isl.Set.complement,
}  # fmt: skip
_NEVER = ir.constant(ir.Bool(), 0)


class NotAffineError(Exception):
    pass


class Nest(NamedTuple):
    """What encloses a statement. Lets and guards outside all loops are left out."""

    loops: tuple = ()
    guards: tuple = ()
    lets: tuple = ()

    def guarded(self, condition):
        return self._replace(guards=(*self.guards, condition)) if self.loops else self


def guarded_nests(block, nest):
    for stmt in block.stmts:
        match stmt:
            case ir.LetStmt() if nest.loops:
                nest = nest._replace(lets=(*nest.lets, stmt))
            case ir.For():
                yield from guarded_nests(stmt.body, nest._replace(loops=(*nest.loops, stmt)))
            case ir.If():
                yield from guarded_nests(stmt.then, nest.guarded(stmt.condition))
                yield from guarded_nests(stmt.otherwise, nest.guarded(ir.Not(stmt.condition)))
            case ir.Store():
                idle = no_op_condition(stmt)
                working = nest if idle is _NEVER else nest.guarded(ir.Not(idle))
                if working.guards:
                    yield working
            case _:
                for child in stmt.children:
                    if isinstance(child, ir.Block):
                        yield from guarded_nests(child, nest)


class Translation:
    """Of one nest's expressions. One that is not affine becomes a parameter if it cannot vary."""

    def __init__(self, nest):
        self.axes = [loop.name for loop in nest.loops]
        self.lets = {let.name: let.value for let in nest.lets}
        self.point = f"[{', '.join(f'i{axis}' for axis in range(len(self.axes)))}]"
        self.parameters = {}

    def __call__(self, expr):
        match expr:
            case ir.Variable(name=name) if name in self.lets:
                return self(self.lets[name])
            case ir.Variable(name=name) if name in self.axes:
                return self.leaf(expr, f"i{self.axes.index(name)}")
            case ir.IntImm():
                return self.leaf(expr, expr.value)
            case ir.Mul(a, ir.IntImm() as b) | ir.Mul(ir.IntImm() as a, b):
                return self(a).mul(self(b))
            case ir.Div(a, ir.IntImm() as b) if b.value > 0:
                return self(a).div(self(b)).floor()
            case ir.Mod(a, ir.IntImm() as b) if b.value > 0:
                return self(a).mod_val(b.value)
            case ir.Cast(to, value) if to.is_integer and to.bits >= 32 and value.type.is_integer:
                return self(value)
            case ir.Call(name="abs", args=(value,)):
                return self(value).max(self(value).neg())
            case _ if type(expr) in _OPERATIONS:
                return _OPERATIONS[type(expr)](*map(self, expr.children))
        if any(name in self.axes or name in self.lets for name in ir.free_variables(expr)):
            raise NotAffineError
        name = self.parameters.setdefault(expr, f"p{len(self.parameters)}")
        return self.leaf(expr, name, parameter=name)

    def leaf(self, expr, text, parameter=""):
        value = isl.PwAff(f"[{parameter}] -> {{ {self.point} -> [({text})] }}")
        return value.non_zero_set() if expr.type.is_bool else value


def domain(nest):
    conditions = list(nest.guards)
    for loop in nest.loops:
        at = ir.Variable(ir.Int(32), loop.name)
        conditions += ir.LE(loop.min, at), ir.LT(at, ir.Add(loop.min, loop.extent))
    return functools.reduce(operator.and_, map(Translation(nest), conditions)).coalesce()


def domains(program):
    """As text, one for each guarded store; none if any is not affine."""
    try:
        return [str(domain(nest)) for nest in guarded_nests(program, Nest())]
    except NotAffineError:
        return []


def schedules(texts):
    """Each visits its domain in the order of the original loops."""
    return [isl.UnionMap.from_map(isl.Set(text).identity()) for text in texts]


def generate_loops(schedules):
    for schedule in schedules:
        anything = isl.Set.universe(schedule.get_space())
        isl.AstBuild.from_context(anything).node_from_schedule_map(schedule)
