"""Chooses parameters, mins and extents: at random, near earlier ones, or to meet a goal."""

from __future__ import annotations

import random
from collections import deque

from halide_ir.nodes import Variable
from trim_noops.verification.search.goals import Goal, Goals
from trim_noops.verification.search.interface import Interface

Knobs = dict[str, int]

_GOALS_PER_DRAW = 8
"""Most overflows cannot happen, so it may take several goals to find one that can be met."""


class KnobChooser:
    def __init__(self, interface: Interface, goals: Goals, chance: random.Random) -> None:
        self._interface = interface
        self._chance = chance
        self._changed, self._shared = (
            deque(chance.sample(group, len(group))) for group in (goals.changed, goals.shared)
        )
        self._good: list[Knobs] = []
        self._last_queue: deque[Goal] | None = None
        """If the last choice met a goal: the queue, at whose end that goal is."""

    def note_good(self, knobs: Knobs) -> None:
        """These gave a run that counts, so their neighbours are worth a try."""
        self._good.append(knobs)

    def note_endless(self) -> None:
        """The last choice made a loop far too long, as its goal is likely to do again."""
        if self._last_queue:
            self._last_queue.pop()

    def choose(self) -> Knobs:
        self._last_queue = None
        way = self._chance.random()
        if way < 0.2 and self._good:
            return self._neighbour()
        drawn = self._drawn()
        if way < 0.35 or not drawn:
            return drawn
        goals = self._changed if self._changed and way < 0.8 else self._shared or self._changed
        return self._meeting(goals, drawn)

    def _drawn(self) -> Knobs:
        chance, interface = self._chance, self._interface
        size = chance.choice([1, 2, 3, 4, 5, 6, 8, 8, 12, 16])
        knobs = {knob.name: self._number(knob, bold=0.1) for knob in interface.integers}
        is_square, is_moved = chance.random() < 0.5, chance.random() < 0.4
        for buffer in interface.shaped.values():
            margin = 0 if buffer.is_written else chance.choice([0, 0, 2, 8])
            for low, extent in zip(buffer.mins, buffer.extents, strict=True):
                knobs[extent.name] = (size if is_square else chance.randint(0, size)) + margin
                knobs[low.name] = chance.randint(-4, 4) if is_moved else 0
        return knobs

    def _number(self, knob: Variable, bold: float) -> int:
        """`bold` is the chance of a value at an end of the type."""
        chance, of = self._chance, knob.type
        if chance.random() < bold:
            gap = chance.choice([0, 0, 1])
            value = chance.choice([of.highest - gap, of.lowest + gap])
        elif chance.random() < 0.25 and self._interface.constants:
            value = chance.choice(self._interface.constants) + chance.randint(-1, 1)
        else:
            value = chance.randint(*chance.choice([(0, 3), (0, 12), (0, 12), (-8, 8)]))
        return of.wrap(value)

    def _neighbour(self) -> Knobs:
        knobs = dict(self._chance.choice(self._good))
        if self._interface.knobs:
            knob = self._chance.choice(self._interface.knobs)
            if knob in self._interface.integers and self._chance.random() < 0.6:
                knobs[knob.name] = self._number(knob, bold=0.5)
            else:
                knobs[knob.name] = knob.type.wrap(knobs[knob.name] + self._chance.choice([-1, 1]))
        return knobs

    def _meeting(self, goals: deque[Goal], drawn: Knobs) -> Knobs:
        """Goals take turns. One that cannot be met is dropped."""
        for _ in range(min(_GOALS_PER_DRAW, len(goals))):
            goal = goals.popleft()
            order = self._chance.sample(self._interface.knobs, len(self._interface.knobs))
            if reached := goal.reach(order, drawn):
                goals.append(goal)
                self._last_queue = goals
                return reached
        return drawn
