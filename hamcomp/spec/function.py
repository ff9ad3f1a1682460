"""Read the spec of a function to minimise, by its bits or by the matrix method."""

import keyword
from pathlib import Path

from hamcomp.passes.frontend.encode import encode_function
from hamcomp.passes.ir.schedule import Anneal
from hamcomp.passes.pipeline import LossPipeline
from hamcomp.spec import particle as particle_keys
from hamcomp.spec.anneal import read_anneal
from hamcomp.spec.document import Entry
from hamcomp.spec.layers import read_encoding, read_formula
from hamcomp.spec.problem import FunctionProblem, ParticleProblem, Problem


def read_function_problem(spec: Entry, path: Path | None) -> Problem:
    """Encode the function of `spec`, which was read from `path`."""
    keys = spec.read_keys(["variables", "minimize"], ["penalty", "anneal", *particle_keys.KEYS])
    entries = keys["variables"].read_mapping("{w: {bits: 7, range: [0, 1]}}")
    for name, entry in entries.items():
        if keyword.iskeyword(name):
            raise entry.make_error(f"'{name}' is a reserved word in expressions", f"write '{name}_'")
        if not name.isidentifier():
            raise entry.make_error(
                f"'{name}' cannot name a variable", "use letters, digits and _, starting with a letter"
            )
    if not entries:
        raise keys["variables"].make_error("there are no variables", "add one, as in {w: spin}")
    variables = {name: read_encoding(entry) for name, entry in entries.items()}
    formulas = [read_formula(part, variables) for part in keys["minimize"].read_one_or_more()]
    if particle_keys.is_matrix(keys):
        particle, anneal, variables = particle_keys.read_particle(keys, variables)
        return ParticleProblem(
            spec, path, LossPipeline(encode_function(variables, formulas)), anneal, particle=particle
        )
    penalty = read_formula(keys["penalty"], ["w"]) if "penalty" in keys else None
    anneal = read_anneal(keys["anneal"]) if "anneal" in keys else Anneal()
    return FunctionProblem(spec, path, LossPipeline(encode_function(variables, formulas, penalty)), anneal)
