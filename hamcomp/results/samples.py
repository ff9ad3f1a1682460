"""Convert the result objects of other libraries, which label their bits, into a measurement of the weight qubits."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamcomp.interop.dimod import import_annealer_library
from hamcomp.passes.algebra import masks
from hamcomp.passes.algebra.masks import Bits
from hamcomp.passes.errors import CompileError
from hamcomp.qasm.metadata import FileMetadata
from hamcomp.results.measurement import Measurement
from hamcomp.runtime.text import format_count


def parse_samples(content: Any, qubit_count: int, variable_names: Sequence[str] = ()) -> Measurement | None:
    """Return the measurement in `content`, or None if that is not one of the following.

    A dimod SampleSet or its serializable form; a Qiskit SamplerV2 result, or one of its parts down to a BitArray;
    a Cirq Result. A SampleSet may label each qubit by its index, or by its entry in `variable_names`.
    """
    if isinstance(content, Mapping) and content.get("type") == "SampleSet":
        return _parse_sample_set(_deserialize_sample_set(content), qubit_count, variable_names)
    if _is_instance(content, "SampleSet"):
        return _parse_sample_set(content, qubit_count, variable_names)
    if _is_instance(content, "PrimitiveResult"):
        if len(content) != 1:
            raise CompileError(f"the result holds {len(content):,} circuits", "decode one of them, such as result[0]")
        content = content[0]
    if _is_instance(content, "PubResult"):
        content = content.data
    if _is_instance(content, "BitArray", "DataBin"):
        arrays = content.items() if _is_instance(content, "DataBin") else [("c", content)]
        registers = {name: array.to_bool_array("little") for name, array in arrays if _is_instance(array, "BitArray")}
        return _parse_registers(registers, qubit_count)
    if hasattr(content, "records") and hasattr(content, "measurements"):
        return _parse_registers(content.measurements, qubit_count)
    return None


def _is_instance(content: Any, *class_names: str) -> bool:
    """Test by name, which needs no import of the class's library."""
    return any(base.__name__ in class_names for base in type(content).__mro__)


def _parse_registers(registers: Mapping[str, NDArray], qubit_count: int) -> Measurement:
    """`registers` maps the name of each classical register to its shots, with bit 0 first on the last axis."""
    metadata = FileMetadata()
    for name, shots in registers.items():
        metadata.declare_bits(name, shots.shape[-1])
    weight_bits = metadata.find_weight_bits(dict.fromkeys(range(metadata.bits), -1), qubit_count)
    bits = np.concatenate(list(registers.values()), axis=-1)[..., weight_bits].reshape(-1, qubit_count)
    return _count_rows("counts", bits.astype(np.uint8), np.ones(len(bits), np.int64))


def _parse_sample_set(samples: Any, qubit_count: int, variable_names: Sequence[str]) -> Measurement:
    """The variable k is qubit k, and a variable with any other label is auxiliary."""
    columns = {int(label): column for column, label in enumerate(samples.variables) if isinstance(label, Integral)}
    column_by_name = {str(label): column for column, label in enumerate(samples.variables)}
    if len(variable_names) == qubit_count and column_by_name.keys() == set(variable_names):
        columns = {qubit: column_by_name[name] for qubit, name in enumerate(variable_names)}
    if sorted(columns) != list(range(qubit_count)):
        variables = format_count(len(columns), "numbered variable")
        raise CompileError(
            f"the samples have {variables}, and this spec needs 0 to {qubit_count - 1}",
            "sample the model that 'hamcomp export' writes for this spec, labels unchanged",
        )
    values = samples.record.sample[:, [columns[qubit] for qubit in range(qubit_count)]]
    counts = samples.record.num_occurrences
    has_valid_counts = counts.ndim == 1 and counts.dtype.kind in "iuf" and (counts >= 0).all()
    if not has_valid_counts or not np.isin(values, (-1, 0, 1)).all():
        raise CompileError("the samples are not bits or spins with counts", "save the sampler's result again")
    return _count_rows("samples", (values > 0).view(np.uint8), counts)


def _count_rows(backend: str, bits: Bits, counts: NDArray) -> Measurement:
    if not counts.any():
        raise CompileError("there are no samples", "sample with at least one read")
    rows, inverse = np.unique(masks.pack(bits[counts > 0]), axis=0, return_inverse=True)
    totals = np.bincount(inverse, counts[counts > 0])
    is_float = counts.dtype.kind == "f"
    return Measurement(backend, masks.unpack(rows, bits.shape[1]), totals if is_float else totals.astype(np.int64))


def _deserialize_sample_set(content: Mapping[str, Any]) -> Any:
    dimod = import_annealer_library("dimod")
    try:
        return dimod.SampleSet.from_serializable(content)
    except LookupError, TypeError, ValueError, AttributeError, OverflowError:
        fix = "save it with json.dump(samples.to_serializable(), file)"
        raise CompileError("the sample set is damaged", fix) from None
