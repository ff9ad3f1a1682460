"""The keys of the matrix method: `method`, `mass` and `evolve`."""

from dataclasses import replace

from hamcomp.passes.frontend.encode import Encoding
from hamcomp.passes.limits import MAX_MATRIX_QUBITS, MAX_STEPS
from hamcomp.passes.trotter.kinetic import Packet, Particle
from hamcomp.passes.trotter.schedule import Anneal
from hamcomp.spec.document import Entry

KEYS = ("method", "mass", "evolve")
DEFAULT_STEPS = 200


def is_matrix(keys: dict[str, Entry]) -> bool:
    if "method" in keys and keys["method"].read_choice(["bits", "matrix"]) == "matrix":
        return True
    for key in ("mass", "evolve"):
        if key in keys:
            raise keys[key].make_error(f"'{key}' belongs to the matrix method", "add 'method: matrix', or remove it")
    return False


def read_particle(
    keys: dict[str, Entry], variables: dict[str, Encoding]
) -> tuple[Particle, Anneal, dict[str, Encoding]]:
    """The particle, its time steps, and its variable on the ring's grid."""
    if len(variables) != 1:
        raise keys["variables"].make_error("the matrix method takes one variable", "keep one, or remove 'method'")
    if "mass" not in keys:
        raise keys["method"].make_error("the matrix method needs a 'mass'", "add, for example, 'mass: 100'")
    if "penalty" in keys:
        raise keys["penalty"].make_error("the matrix method takes no 'penalty'", "add it to 'minimize'")
    ((name, encoding),) = variables.items()
    entry = keys["variables"].value[name]
    fields = entry.read_keys(["bits", "range"], ["endpoint"])
    fields["bits"].read_integer(1, MAX_MATRIX_QUBITS)
    if "endpoint" in fields and encoding.endpoint:
        raise fields["endpoint"].make_error(
            "on a ring, the two ends of the range are one point", "write 'endpoint: false'"
        )

    packet, timing = None, {}
    if "evolve" in keys:
        if "anneal" in keys:
            raise keys["evolve"].make_error("'evolve' takes the place of 'anneal'", "remove one of them")
        timing = keys["evolve"].read_keys(["start", "time"], ["steps", "width"])
        if not encoding.low <= timing["start"].read_number() <= encoding.high:
            raise timing["start"].make_error(f"the start is outside the range of '{name}'", "move it inside")
        packet = Packet(
            float(timing["start"].read_number()), float(timing["width"].read_positive()) if "width" in timing else None
        )
    elif "anneal" in keys:
        timing = keys["anneal"].read_keys(optional=["steps", "time", "order"])
    anneal = Anneal(
        timing["steps"].read_integer(1, MAX_STEPS) if "steps" in timing else DEFAULT_STEPS,
        float(timing["time"].read_positive()) if "time" in timing else None,
        order=timing["order"].read_integer(1, 2) if "order" in timing else 2,
    )
    particle = Particle(float(keys["mass"].read_positive()), packet, "steps" in timing)
    return particle, anneal, {name: replace(encoding, endpoint=False)}
