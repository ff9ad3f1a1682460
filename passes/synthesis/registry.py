"""The synthesis strategies that a compile weighs. On equal cost the earlier one is chosen."""

from .arithmetic.adders.strategy import Adders, ExpansionAdders, QuadraticAdders
from .arithmetic.integer.strategy import IntegerUnits, QuadraticForm
from .arithmetic.strategy import ThresholdArithmetic
from .parity.strategy import ParityNetwork
from .strategy import SynthesisStrategy

STRATEGIES: list[type[SynthesisStrategy]] = [
    ParityNetwork,
    ThresholdArithmetic,
    QuadraticForm,
    IntegerUnits,
]
# These emit ccx, so they are weighed only under a metric that allows it.
TOFFOLI_STRATEGIES: list[type[SynthesisStrategy]] = [Adders, QuadraticAdders, ExpansionAdders]
