"""The fast reader accepts only text that Qiskit and openqasm3 read in the same way."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import qasm2, qasm3

import hamcomp
from hamcomp.passes.ir.gate_table import KIND_BY_NAME
from hamcomp.passes.verification.listing import MEASURE, Listing
from hamcomp.qasm import read_qasm
from hamcomp.qasm.reader import OutsideSubset, Reader
from hamcomp.runtime.diagnostics import InputError

HEADER_2 = 'OPENQASM 2.0;\ninclude "qelib1.inc";\n'
HEADER_3 = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'
REGISTERS = "qreg w[2]; creg c[2];\n"
BODY = """// a comment; with {braces} and γ
gate cost(g) q0,q1 {
  cx q1,q0; rz(-0.25*g) q0;
  ry(pi/4) q1; rx(g*pi/2) q0;
}
qreg w[2]; qreg a[2];
creg c[2];
h w;
cost(1.e-05) a[1],w[0];
cx w,a;
rz(-3*pi/8)
  a[0];
ccx w[1],a[0],a[1];cost(2) w[0] , w[1] ;
measure w[1] -> c[0];
"""
TEXT = HEADER_2 + BODY
EXTRA_TOKENS = [*"\n\r \0٣=+\u00a0", "//", "/*", "*/", "qubit", "1e999", "/0", "/3", "**", "barrier", "*g", "tdg", "0"]
EDITS = st.lists(
    st.tuples(
        st.integers(0, len(TEXT)), st.integers(0, 6), st.sampled_from(["", *re.findall(r"\w+|\S", TEXT), *EXTRA_TOKENS])
    ),
    min_size=1,
    max_size=2,
)


def read_chunks(*chunks):
    return Listing.join(Reader(chunks, "f.qasm"))


def list_rows(listing):
    return np.column_stack([listing.kinds, listing.operands, listing.angles]).tolist()


def iter_qiskit_rows(circuit, qubit_map=None):
    for instruction in circuit.data:
        indices = [circuit.find_bit(bit).index for bit in (*instruction.clbits, *instruction.qubits)]
        indices = [qubit_map[index] for index in indices] if qubit_map else indices
        if instruction.name in (*KIND_BY_NAME, "measure"):
            padding = [-1] * (3 - len(indices))
            yield [KIND_BY_NAME.get(instruction.name, MEASURE), *padding, *indices, float(sum(instruction.params))]
        elif instruction.name != "barrier":
            yield from iter_qiskit_rows(instruction.operation.definition, indices)


def test_gates_and_lines_are_read():
    listing = read_chunks(TEXT)
    np.testing.assert_allclose(list_rows(listing), list(iter_qiskit_rows(qasm2.loads(TEXT))), rtol=1e-15)
    assert listing.lines.tolist() == [10, 10, 5, 5, 6, 6, 12, 12, 13, 15, 5, 5, 6, 6, 16]
    assert listing.calls.tolist() == [10, 10, 11, 11, 11, 11, 12, 12, 13, 15, 15, 15, 15, 15, 16]


@pytest.mark.parametrize("size", [1, 2, 7, 50])
def test_chunks_may_end_anywhere(size):
    text = HEADER_3 + BODY.replace("h w;", "h /* a;\n// b */ w; /**/ // c /*\r")
    listing = read_chunks(*(text[start : start + size] for start in range(0, len(text), size)))
    assert list_rows(listing) == list_rows(read_chunks(TEXT))
    assert listing.lines.tolist() == read_chunks(text).lines.tolist()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TEXT.replace("\n", "\r\n"), "utf-8-sig"),
        ((HEADER_3 + BODY).replace("\n", "\r"), "utf-8"),
        (TEXT.replace("γ", "é"), "cp1252"),
        ("// saved again\n\n" + TEXT.replace(" ", " \t").replace("[", " [ ").replace("(", " ( ") + "// end", "utf-8"),
        (re.sub(r"//.*|\n", "", TEXT).replace("h w;", "h w;barrier w,a;"), "utf-8"),
        (TEXT.replace("pi/4", "(pi+0)/2^2"), "utf-8"),
        (HEADER_3 + BODY.replace("h w;", "h w[0:1];").replace("cx w,a", "ctrl @ x w,a"), "utf-8"),
    ],
)
def test_other_spellings_give_the_same_gates(save_file, text, encoding):
    assert list_rows(read_qasm(save_file(text, encoding))[0]) == list_rows(read_chunks(TEXT))


@pytest.mark.parametrize(("header", "angle"), [(HEADER_2, 3.5), (HEADER_3, 3)])
def test_only_version_3_divides_integers_as_integers(save_file, header, angle):
    listing, _ = read_qasm(save_file(header + REGISTERS + "rx(7/2) w[0]; rx(7.0/2) w[0]; rx(7/2*pi) w[0];"))
    assert listing.angles.tolist() == [angle, 3.5, angle * np.pi]


@pytest.mark.parametrize("header", [HEADER_2, HEADER_3])
@pytest.mark.parametrize(
    "statement",
    [
        "h w[0]\nh w[1];",
        "barrier w\nx w[0];",
        "barrier v;",
        "rz(0.1) w[",
        "gate f q { h q }",
        "h v[0];",
        "gate rz(g) q { }",
        "cnot w[0],w[1];",
        'include "other.inc";',
        "h\u00a0w[0];",
        "/* x w[0];",
    ],
)
def test_an_invalid_statement_is_reported_with_its_line(save_file, header, statement):
    with pytest.raises(InputError) as error:
        read_qasm(save_file(header + REGISTERS + statement))
    assert error.value.span.line in (4, 5) and error.value.fix


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not OpenQASM"),
        ("\nx,y\n1,2\n", "not OpenQASM"),
        (HEADER_2 + REGISTERS + "// comment\rx w[0];\n", "carriage return"),
        (HEADER_2 + REGISTERS + "rz(1e999) w[0];", "finite"),
        (HEADER_2 + REGISTERS + "u3(1,2,3) w[0];", "not one of hamcomp's gates"),
        (HEADER_2 + REGISTERS + "rz w[0];", "missing 1 required"),
        (HEADER_3 + REGISTERS + "qreg w[2];", "already exists"),
        (HEADER_3 + REGISTERS + "h w[2];", "indices"),
        (HEADER_3 + REGISTERS + "cx w[0],w;", "duplicate"),
        (HEADER_2 + "qreg a[1000000000];", "limit"),
        (HEADER_3 + "qubit[2**40] a;", "limit"),
    ],
)
def test_an_error_names_its_cause(save_file, text, message):
    with pytest.raises(InputError, match=message):
        read_qasm(save_file(text))


def test_repeated_calls_are_refused_before_they_fill_memory(save_file):
    path = save_file(HEADER_2 + REGISTERS + "gate f q {" + "x q;" * 10**4 + "}\nh w;" + "f w[0];" * 10**4)
    with pytest.raises(hamcomp.TooLarge):
        read_qasm(path, 10**5)
    with pytest.raises(hamcomp.TooLarge):
        hamcomp.verify({"variables": {"u": "spin", "v": "spin"}, "minimize": "u*v"}, path)


@settings(max_examples=250)
@given(EDITS, st.sampled_from([2, 3]))
def test_accepted_text_means_what_qiskit_reads(edits, version):
    text, loads = (TEXT, qasm2.loads) if version == 2 else (HEADER_3 + BODY, qasm3.loads)
    for position, length, token in edits:
        text = text[:position] + token + text[position + length :]
    try:
        rows = list_rows(read_chunks(text))
    except OutsideSubset as error:
        assert error.span.line
        return
    if "stdgates" in text or version == 2:
        np.testing.assert_allclose(rows, list(iter_qiskit_rows(loads(text))), rtol=1e-14)
