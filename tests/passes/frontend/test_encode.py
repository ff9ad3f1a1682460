"""The encoded network against the reference decoder."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import hamcomp
from tests.support.reference import decode, to_fraction_rows, unpack_bits
from tests.support.strategies import draw_small_specs


@given(draw_small_specs(), st.integers(0, 2**7))
def test_the_affine_form_equals_the_first_layer_s_pre_activation(spec, state):
    network = hamcomp.load(spec).network
    bits = np.array(unpack_bits(state, network.qubits))
    for unit, (links, bias) in zip(network.layers[0], decode(spec, bits)[0][0], strict=True):
        form = unit.compute_affine_form(network.samples.inputs)
        actual = form.constants + form.coefficients[:, bits[form.qubits] == 1].sum(1)
        rows = to_fraction_rows(spec["data"]["X"])
        assert actual.to_fractions() == [bias + sum(w * row[source] for source, w in links.items()) for row in rows]
