"""The spec's `anneal` section."""

import re
from dataclasses import replace

import numpy as np

from hamcomp.passes.errors import suggest_name
from hamcomp.passes.ir.schedule import MIXERS, Anneal, MixerAngle
from hamcomp.passes.limits import MAX_STEPS
from hamcomp.passes.trotter.schedule import SHAPES, evaluate_shape
from hamcomp.spec.document import Entry

_FACTOR_KEYS = ("gamma_factors", "beta_factors")


def read_anneal(entry: Entry) -> Anneal:
    keys = entry.read_keys(
        optional=["steps", "time", "gammas", "betas", "order", "shape", "gamma_unit", "mixer", *_FACTOR_KEYS]
    )
    anneal = Anneal(
        keys["steps"].read_integer(1, MAX_STEPS) if "steps" in keys else Anneal.steps,
        order=keys["order"].read_integer(1, 2) if "order" in keys else 1,
        mixer=keys["mixer"].read_choice(MIXERS) if "mixer" in keys else None,
    )
    if "gammas" in keys or "betas" in keys:
        _reject_keys(keys, ("time", "shape", *_FACTOR_KEYS), "'gammas' and 'betas'")
        return _read_listed_angles(entry, keys, anneal)
    if "gamma_unit" in keys:
        raise keys["gamma_unit"].make_error(
            "there are no 'gammas' for this unit", "add 'gammas' and 'betas', or remove it"
        )
    if "time" in keys:
        _reject_keys(keys, _FACTOR_KEYS, "'time'")
        anneal = replace(anneal, time=float(keys["time"].read_positive()))
    if "shape" in keys:
        _reject_keys(keys, _FACTOR_KEYS, "'shape'")
        anneal = replace(anneal, shape=_read_shape(keys["shape"]))
        with keys["shape"].attach_source_location():
            evaluate_shape(anneal)
    gamma_factors, beta_factors = (
        tuple(float(factor.read_positive()) for factor in keys[name].read_one_or_more()) if name in keys else (1.0,)
        for name in _FACTOR_KEYS
    )
    return replace(anneal, gamma_factors=gamma_factors, beta_factors=beta_factors)


def _reject_keys(keys: dict[str, Entry], names: tuple[str, ...], conflicting: str) -> None:
    for name in names:
        if name in keys:
            raise keys[name].make_error(f"'{name}' has no meaning beside {conflicting}", "remove one or the other")


def _read_listed_angles(entry: Entry, keys: dict[str, Entry], anneal: Anneal) -> Anneal:
    gammas, betas = (keys[name].read_list("[0.1, 0.2]") if name in keys else [] for name in ("gammas", "betas"))
    if len(gammas) != len(betas) or ("steps" in keys and anneal.steps != len(gammas)):
        message = f"there are {len(gammas):,} gammas and {len(betas):,} betas"
        message += f" for {anneal.steps:,} steps" if "steps" in keys else ""
        raise entry.make_error(message, "give one gamma and one beta for each step")
    if len(gammas) > MAX_STEPS:
        raise entry.make_error(f"there are over {MAX_STEPS:,} steps, the limit", "use fewer")
    return replace(
        anneal,
        steps=len(gammas),
        gammas=tuple(float(gamma.read_number()) for gamma in gammas),
        betas=tuple(map(_read_mixer_angle, betas)),
        gammas_in_delta="gamma_unit" in keys and keys["gamma_unit"].read_choice(["loss", "delta"]) == "delta",
    )


def _read_mixer_angle(entry: Entry) -> MixerAngle:
    if isinstance(entry.value, list | np.ndarray):
        return tuple(float(angle.read_number()) for angle in entry.read_list("[0.5, 0.4]"))
    return float(entry.read_number())


def _read_shape(entry: Entry) -> str | tuple[float, ...]:
    if not isinstance(entry.value, str):
        points = entry.read_list("[0, 0.4, 0.4, 1]")
        for point in points:
            if len(points) < 2 or not 0 <= point.read_number() <= 1:
                raise point.make_error(
                    "a shape lists two or more values of s, each from 0 to 1", "write [0, 0.4, 0.4, 1]"
                )
        return tuple(float(point.read_number()) for point in points)
    text = entry.read_text()
    if text.lower() in SHAPES:
        return text.lower()
    if not re.search(r"\bt\b", text):
        raise entry.make_error(f"unknown shape '{text}'", f"{suggest_name(text, SHAPES)}; or write s in t, as in t**2")
    return text
