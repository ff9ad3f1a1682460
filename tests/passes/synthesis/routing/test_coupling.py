import json

import pytest
from qiskit.transpiler import CouplingMap

import hamcomp
from hamcomp.spec.coupling import read_coupling_map
from tests.support.devices import shorten_search
from tests.support.paths import WORKLOADS

SPINS = dict.fromkeys("abc", "spin")
TRIANGLE = {"variables": SPINS, "minimize": "a*b + b*c + a*c"}


def count_routed_cx(spec, coupling):
    return hamcomp.analyze(spec, coupling=coupling).routed["expansion"].cx


def test_routing_adds_nothing_where_the_map_fits():
    chain = {"variables": SPINS, "minimize": "1e-13*a*b + 1e-13*b*c"}
    assert count_routed_cx(chain, "line") == hamcomp.synthesize(chain).resources.cx == 4
    assert hamcomp.synthesize(chain, coupling="line").layout.initial[1] == 1
    assert count_routed_cx(WORKLOADS / "circle.yaml", CouplingMap.from_full(6)) == 12


def test_analyze_reports_the_counts_of_compile_for_the_cheaper_strategy(cli, monkeypatch):
    shorten_search(monkeypatch)
    routes = cli("analyze", "examples/pixels.yaml", "--coupling", "grid", "--json").json["routes"]
    compiled = cli("compile", "examples/pixels.yaml", "--coupling", "grid", "--json").json
    routed = {name: route["routed"]["cx"] for name, route in routes.items() if "routed" in route}
    assert compiled["cost_layer"]["cx"] == routed[compiled["route"]] == min(routed.values()) < routed["expansion"]


@pytest.mark.parametrize(
    "text",
    [
        "[[0, 1], [2, 1], [40, 41]]",
        json.dumps({"coupling_map": [[0, 1], [1, 0], [1, 2]]}),
        "control,target,error\r\n0,1,0.01\r\n,,\r\n1.0,2.0,0.02\r\n",
        "from;to;error\n0;1;0,01\n1;2;0,02\n",
        "[[0.0, 1.0], [1.0, 2.0]]",
        "# a line\n0 1\n\n2\t1  # reversed\n",
    ],
)
def test_a_file_gives_its_largest_connected_component(tmp_path, text):
    (tmp_path / "device").write_text(text)
    assert read_coupling_map(tmp_path / "device").fixed_map.edges == ((0, 1), (1, 2))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1\n1 x\n", "device:2:1"),
        ("0,1\n#N/A,2\n", "device:2:1"),
        ("0 1 2\n", "not a pair"),
        ("0 0\n", "not a pair"),
        ("[[0, 1, 2]]", "not a list of pairs"),
        ("[[0, 1.5]]", "not a list of pairs"),
        ("[[0, -1]]", "not a pair"),
        ("{}", "not a list of pairs"),
        ("", "no edges"),
        (None, "neither a known shape"),
    ],
)
def test_an_invalid_map_is_a_clear_error(cli, tmp_path, text, message):
    if text is not None:
        (tmp_path / "device").write_text(text)
    outcome = cli("analyze", "examples/circle.yaml", "--coupling", "device")
    assert outcome.status == 2
    assert message in outcome.err


def test_a_device_that_is_too_small_is_reported():
    assert "needs 3 qubits, and the map connects 2" in str(hamcomp.analyze(TRIANGLE, coupling=[(0, 1)]))
