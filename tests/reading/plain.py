"""What a project must show, worked out from the stored JSON one row at a time."""

import itertools
import json
import math
import re
from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from tests.programs import sql

_NON_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


def restored(value):
    if isinstance(value, list):
        return list(map(restored, value))
    if isinstance(value, dict):
        return {key: restored(item) for key, item in value.items()}
    return _NON_FINITE.get(value, value) if isinstance(value, str) else value


def addressed(row):
    """Each value by its `a/b` address. A literal key comes first, and None is no value."""
    found = {}
    for key, value in row.items():
        if isinstance(value, dict) and value:
            for inner, item in addressed(value).items():
                found.setdefault(f"{key}/{inner}", item)
        elif value is not None:
            found[key] = value
    return found


def is_number(value):
    return type(value) in (int, float)


class Row(NamedTuple):
    run_id: str
    step: int
    time: int
    log_id: str
    values: dict
    id: int


def microseconds(timestamp):
    return round(datetime.fromisoformat(timestamp).timestamp() * 1e6)


def rows(database):
    query = "SELECT run_id, step, timestamp, log_id, metrics, id FROM metrics ORDER BY id"
    return [
        Row(run, step, microseconds(at), log_id or "", addressed(restored(json.loads(text))), id)
        for run, step, at, log_id, text, id in sql(database, query)
    ]


def began(attempt):
    return microseconds(attempt.started_at) + attempt.clock_shift


class Shown:
    """Applies the rules on order, attempts and forks. `runs` only says how the attempts relate."""

    def __init__(self, database, runs):
        self.runs = {run.id: run for run in runs}
        self.rows = rows(database)
        self.attempt_ids = dict(sql(database, "SELECT writer_id, attempt_id FROM stepwell_writers"))

    def curves(self, run):
        """By key, the (step, value) of each point."""
        found = defaultdict(list)
        for row, keys in self.visible(run):
            for key in keys:
                found[key].append((row.step, row.values[key]))
        return dict(found)

    def visible(self, run, until=math.inf):
        """Each row that is not hidden, in order, with the keys that were not replaced."""
        inherited = []
        attempts = [each for each in run.attempts if began(each) <= until]

        def is_hidden(row, attempt):
            return any(
                later.from_step is not None and row.step >= later.from_step
                for later in attempts
                if takes_over(run, later, attempt)
            )

        if getattr(run, "fork_step", None) is not None and run.parent_id in self.runs:
            parent = self.visible(self.runs[run.parent_id], began(run.attempts[0]))
            inherited = [each for each in parent if each[0].step <= run.fork_step]
            inherited = [each for each in inherited if not is_hidden(each[0], None)]
        own = [
            (row, attempt)
            for row, attempt in self.ordered(run)
            if attempt in (None, *attempts) and not is_hidden(row, attempt)
        ]
        steps = defaultdict(lambda: defaultdict(set))
        for row, attempt in own:
            for key in row.values:
                steps[key][attempt].add(row.step)
        return inherited + [
            (row, [k for k in row.values if not is_replaced(run, attempt, row.step, steps[k])])
            for row, attempt in own
        ]

    def ordered(self, run):
        """The run's rows in the order logged, each with its attempt."""
        by_writer = defaultdict(list)
        for row in (row for row in self.rows if row.run_id == run.id):
            is_ours = re.fullmatch(r"[0-9a-f]{16}-[0-9]{12}", row.log_id)
            by_writer[row.log_id[:16] if is_ours else ""].append(row)
        ranked = []
        for writer, logged in by_writer.items():
            known = [each for each in run.attempts if each.id == self.attempt_ids.get(writer)]
            clock = -math.inf
            for place, row in enumerate(
                sorted(logged, key=lambda r: r.log_id) if writer else logged
            ):
                time = row.time + (known[0].clock_shift if known else 0)
                clock = max(clock, time) if writer else time
                started = [*itertools.takewhile(lambda a, t=row.time: began(a) <= t, run.attempts)]
                ranked.append((clock, writer, place, row, [None, *started, *known][-1]))
        return [each[3:] for each in sorted(ranked, key=lambda each: each[:3])]


def takes_over(run, later, earlier):
    """None stands for what another program logged before the first attempt."""
    if later is None:
        return False
    if later == run.attempts[0]:
        return earlier is None and (len(run.attempts) > 1 or later.from_step is not None)
    parents = [each for each in run.attempts if each.id in later.resumed_from]
    return any(each == earlier or takes_over(run, each, earlier) for each in parents)


def is_replaced(run, attempt, step, steps):
    def evaluates(later):
        finished = attempt is None or attempt.status == "finished"
        return finished and later.from_step is None and steps[later] == {max(steps[attempt])}

    return any(
        step in own and takes_over(run, later, attempt) and later.replaces and not evaluates(later)
        for later, own in steps.items()
    )
