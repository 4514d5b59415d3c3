"""A tuning study's search space: its validation, and its mapping from the unit cube."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, product
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep

from commodax.benchmark.sweep.job import Job
from commodax.optimizers.errors import ConfigError, InputError

MAX_COMBINATIONS = 64  # tried for each value before it counts as invalid
INTERVAL_MARGIN = 1e-6  # An interval's bounds are never sampled, so they need not be valid.
INTERVAL_STEPS = 1000  # A swarm samples the midpoints of this many equal steps.
SIGNIFICANT_DIGITS = 4


def check_search_space(space: Sequence[Override], plan: Callable[[list[str]], Job]) -> list[Job]:
    """Plan jobs that cover every choice, and both ends of every range, in `space`.

    `plan` raises InputError for invalid overrides. A value may be valid only with some values of
    the other keys, so the error propagates only if all of its combinations raise.
    """
    candidates = [
        [f"{override.get_key_element()}={value}" for value in _list_values_to_check(override)]
        for override in space
    ]
    jobs: dict[tuple[str, ...], Job] = {}
    for index, overrides in enumerate(candidates):
        for override in overrides:
            if not any(override in combination for combination in jobs):
                errors = []
                combinations = product(*candidates[:index], [override], *candidates[index + 1 :])
                for combination in islice(combinations, MAX_COMBINATIONS):
                    try:
                        jobs[combination] = plan(list(combination))
                        break
                    except InputError as error:
                        errors.append(error)
                else:
                    raise ConfigError(f"cannot tune with {override}: {errors[0]}") from errors[0]
    return list(jobs.values())


def decode_point(space: Sequence[Override], point: Iterable[float]) -> tuple[str, ...]:
    """The overrides at `point`, which has a coordinate from 0 to 1 for each key of `space`."""
    return tuple(
        f"{override.get_key_element()}={_decode_value(override, float(fraction))}"
        for override, fraction in zip(space, point, strict=True)
    )


def _decode_value(override: Override, fraction: float) -> object:
    sweep = override.value()
    if isinstance(sweep, IntervalSweep):
        return _decode_interval(sweep, fraction)
    if isinstance(sweep, RangeSweep):
        assert sweep.start is not None
        return round(sweep.start + _to_index(fraction, _count_range_values(sweep)) * sweep.step, 12)
    choices = list(override.sweep_string_iterator())
    return choices[_to_index(fraction, len(choices))]


def _decode_interval(sweep: Any, fraction: float) -> float:
    start, end, is_integer = sweep.start, sweep.end, isinstance(sweep.start, int)
    if "log" not in sweep.tags and is_integer:
        return start + _to_index(fraction, end - start + 1)
    fraction = (_to_index(fraction, INTERVAL_STEPS) + 0.5) / INTERVAL_STEPS
    value = start + fraction * (end - start)
    if "log" in sweep.tags:
        value = start * (end / start) ** fraction
    if is_integer:
        return round(value)
    rounded = float(f"{value:.{SIGNIFICANT_DIGITS}g}")  # A row's label shows it.
    return rounded if abs(rounded - value) < min(value - start, end - value) / 2 else value


def _to_index(fraction: float, count: int) -> int:
    return min(int(fraction * count), count - 1)


def _count_range_values(sweep: Any) -> int:
    return math.ceil(round((sweep.stop - sweep.start) / sweep.step, 9))


def _list_values_to_check(override: Override) -> list[object]:
    sweep = override.value()
    if isinstance(sweep, IntervalSweep):
        assert sweep.start is not None
        assert sweep.end is not None
        is_log = "log" in sweep.tags
        if sweep.start >= sweep.end or (is_log and sweep.start <= 0):
            order = "0 < start < end" if is_log else "start < end"
            raise ConfigError(f"cannot tune with {override.input_line}: it needs {order}")
        if isinstance(sweep.start, int) and isinstance(sweep.end, int):
            return [sweep.start, sweep.end]
        margin = INTERVAL_MARGIN * (sweep.end - sweep.start)
        return [sweep.start + margin, sweep.end - margin]
    if isinstance(sweep, RangeSweep):
        if sweep.step == 0 or _count_range_values(sweep) < 1:
            raise ConfigError(f"cannot tune with {override.input_line}: the range is empty")
        return [_decode_value(override, 0), _decode_value(override, 1)]
    return list(override.sweep_string_iterator())
