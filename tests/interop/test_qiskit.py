import numpy as np
import pytest
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp

import hamcomp


@pytest.mark.parametrize(
    ("labels", "coefficients"),
    [
        (["ZZ", "IZ"], [0.75 + 2e-16j, 1]),
        (["ZZ", "ZZ", "IZ"], [0.5 + 1j, 0.25 - 1j, 1]),
        (["ZZ", "IZ", "XI", "XI", "YY"], [0.75, 1, 2, -2, 1e-17]),
    ],
)
def test_an_operator_that_is_real_and_diagonal_up_to_rounding_is_accepted(labels, coefficients):
    operator = hamcomp.expand(SparsePauliOp(labels, coefficients)).to_qiskit()
    assert operator.to_matrix().diagonal().tolist() == [1.75, -1.75, 0.25, -0.25]


@pytest.mark.parametrize(
    ("label", "coefficient", "message"),
    [("Z", 1 + 1e-6j, "imaginary"), ("Z", 1e-20j, "imaginary"), ("X", 1, "diagonal"), ("Z", Parameter("a"), "unbound")],
)
def test_any_other_operator_is_refused(label, coefficient, message):
    with pytest.raises(hamcomp.CompileError, match=message):
        hamcomp.load(SparsePauliOp([label], np.array([coefficient])))
