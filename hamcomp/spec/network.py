"""Read the spec of a network and its data."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hamcomp.data.columns import Columns
from hamcomp.data.scaling import apply_scales
from hamcomp.passes.frontend.encode import check_size, encode
from hamcomp.passes.frontend.shapes import check_image
from hamcomp.passes.ir.network import Network, Samples
from hamcomp.passes.ir.schedule import Anneal
from hamcomp.passes.pipeline import LossPipeline
from hamcomp.runtime.text import format_count, format_list
from hamcomp.spec.anneal import read_anneal
from hamcomp.spec.data import DataSection, Dataset
from hamcomp.spec.document import Entry
from hamcomp.spec.labels import LabelEncoder
from hamcomp.spec.layers import check_shapes, read_formula, read_layers, read_loss, read_size
from hamcomp.spec.problem import NetworkProblem


def read_network_problem(spec: Entry, path: Path | None, directory: Path) -> NetworkProblem:
    """Encode the network of `spec`, which was read from `path` and whose data paths start from `directory`."""
    keys = spec.read_keys(["data", "layers", "loss"], ["penalty", "anneal"])
    layers, loss = read_layers(keys["layers"], keys["data"].get_child("shape")), read_loss(keys["loss"])
    penalty = read_formula(keys["penalty"], ["w"]) if "penalty" in keys else None
    anneal = read_anneal(keys["anneal"]) if "anneal" in keys else Anneal()
    section = DataSection(keys["data"], directory)
    if "shape" in section.keys:
        check_image(read_size(section.keys["shape"]), section.train_inputs.shape[1])
    check_shapes(keys["layers"], layers, section.train_inputs)
    check_size(layers, section.train_inputs.shape[1])
    encoder = LabelEncoder(section, layers, loss)
    data = _build_dataset(section, encoder)
    network = encode(layers, data.train, loss, encoder.classes, penalty, encoder.max_output)
    if not network.qubits:
        raise keys["layers"].make_error(
            "every weight is fixed, so there is nothing to train",
            "give a layer an encoding, such as 'weights: spin'",
        )
    data = replace(data, notes=(*data.notes, *_describe_categories(data.columns, network)))
    pipeline = LossPipeline(network, tuple(layer.degree for layer in layers))
    return NetworkProblem(spec, path, pipeline, anneal, data, tuple(layers), loss, encoder.classes)


def _build_dataset(section: DataSection, encoder: LabelEncoder) -> Dataset:
    columns = replace(section.columns, labels=tuple(encoder.labels))
    labels = encoder.encode(section.train)
    assert labels is not None
    train, test = Samples(section.train_inputs, labels, section.read_sample_weights(section.train)), None
    if section.test is not None:
        inputs = apply_scales(columns.scales, columns.read_raw_inputs(section.test))
        if (labels := encoder.encode(section.test)) is not None:
            test = Samples(inputs, labels, section.read_sample_weights(section.test))
    notes = (*section.notes, *encoder.notes)
    return Dataset(columns, section.raw_inputs, train, test, tuple(section.files), notes, "threshold" in section.keys)


def _describe_categories(columns: Columns, network: Network) -> Iterator[str]:
    """Yield a note for each category of `columns`, with the qubits of the weights of `network` that read it."""
    features = [name for name, _ in columns.list_inputs()]
    qubits: defaultdict[str, set[int]] = defaultdict(set)
    for unit in network.layers[0] if columns.categories else ():
        for source, weight in zip(unit.sources, unit.weights, strict=True):
            qubits[features[source]].update(weight.qubits)
    for name, values in columns.categories.items():
        cost = f"{format_count(features.count(name), 'input')} and {format_count(len(qubits[name]), 'qubit')}"
        yield f"'{name}' is a category ({format_list(list(values), 5)}), which takes {cost}"
