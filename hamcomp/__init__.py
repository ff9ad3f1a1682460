"""hamcomp compiles a small neural network and its data into an adiabatic circuit that trains it."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Each public name and its module. They load on first use, so that commands start at once.
_EXPORTS = {
    "CompileError": "passes.errors",
    "TooLarge": "passes.errors",
    "Problem": "spec.problem",
    "load": "interop.loading",
    "Hamiltonian": "program.hamiltonian",
    "expand": "program.hamiltonian",
    "Analysis": "api.analysis",
    "analyze": "api.analysis",
    "CostLayer": "program.cost_layer",
    "synthesize": "program.cost_layer",
    "Program": "program.program",
    "compile": "program.compiler",
    "run": "api.run",
    "Result": "results.result",
    "decode": "api.decode",
    "Model": "results.model",
    "load_weights": "results.model",
    "predict": "results.prediction",
    "example": "api.examples",
    "verify": "api.verification",
    "scale": "experiments.scaling",
    "tune": "experiments.tuning",
    "spectrum": "experiments.spectrum.compute",
    "compare": "experiments.comparison.compare",
    "export": "api.export",
    "AnnealingClassifier": "api.estimators",
    "AnnealingRegressor": "api.estimators",
}
# The estimators need an optional extra, so `import *` and help() leave them out.
__all__ = [name for name, module in _EXPORTS.items() if module != "api.estimators"]


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'hamcomp' has no attribute '{name}'")
    return getattr(import_module(f"hamcomp.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
