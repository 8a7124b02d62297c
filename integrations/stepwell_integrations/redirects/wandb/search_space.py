"""Draws the settings of trials from the `parameters` of a W&B sweep."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, product, repeat
from random import Random
from typing import Any

import stepwell

Parameter = Mapping[str, Any]

_DRAWS: dict[str, Callable[[Random, Parameter], Any]] = {
    "constant": lambda rng, p: p["value"],
    "categorical": lambda rng, p: rng.choices(p["values"], p.get("probabilities"))[0],
    "int_uniform": lambda rng, p: rng.randint(p["min"], p["max"]),
    "uniform": lambda rng, p: rng.uniform(*_range(p)),
    "log_uniform": lambda rng, p: math.exp(rng.uniform(*_range(p))),
    "inv_log_uniform": lambda rng, p: math.exp(-rng.uniform(*_range(p))),
    "log_uniform_values": lambda rng, p: math.exp(rng.uniform(*map(math.log, _range(p)))),
    "normal": lambda rng, p: rng.gauss(p.get("mu", 0), p.get("sigma", 1)),
    "log_normal": lambda rng, p: rng.lognormvariate(p.get("mu", 0), p.get("sigma", 1)),
}
_DRAWS["inv_log_uniform_values"] = _DRAWS["log_uniform_values"]


def grid(parameters: Mapping[str, Parameter]) -> Iterator[dict[str, Any]]:
    """Give each combination once."""
    axes = [_axis(name, parameter) for name, parameter in parameters.items()]
    return (dict(zip(parameters, values, strict=True)) for values in product(*axes))


def samples(parameters: Mapping[str, Parameter]) -> Iterator[dict[str, Any]]:
    """Give random settings without end. The first is drawn now, to find mistakes."""
    rng = Random()  # not the module's, which each trial may seed alike
    return chain([_sample(rng, parameters)], map(_sample, repeat(rng), repeat(parameters)))


def _axis(name: str, parameter: Parameter) -> Sequence[Any]:
    match _distribution(parameter):
        case "nested":
            return list(grid(parameter["parameters"]))
        case "constant":
            return [parameter["value"]]
        case "categorical":
            return list(parameter["values"])
        case "int_uniform":
            return range(parameter["min"], parameter["max"] + 1)
    raise stepwell.UsageError(f"In a grid, {name!r} needs a value, values, or a whole min and max.")


def _sample(rng: Random, parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    return {name: _draw(rng, name, parameter) for name, parameter in parameters.items()}


def _draw(rng: Random, name: str, parameter: Parameter) -> Any:
    if (kind := _distribution(parameter)) == "nested":
        return _sample(rng, parameter["parameters"])
    try:
        value = _DRAWS[kind.removeprefix("q_")](rng, parameter)
    except (LookupError, TypeError, ValueError) as error:
        raise stepwell.UsageError(f"Cannot draw {name!r} from {parameter!r}.") from error
    step = parameter.get("q", 1)
    return round(value / step) * step if kind.startswith("q_") else value


def _distribution(parameter: Parameter) -> str:
    kinds = {"parameters": "nested", "value": "constant", "values": "categorical"}
    is_whole = type(parameter.get("min")) is type(parameter.get("max")) is int
    implied = next((kinds[key] for key in kinds if key in parameter), None)
    return str(parameter.get("distribution") or implied or ("int_" * is_whole + "uniform"))


def _range(parameter: Parameter) -> tuple[float, float]:
    return float(parameter["min"]), float(parameter["max"])  # YAML reads 1e-4 as text
