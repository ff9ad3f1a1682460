"""`lint-imports` checks the layers and sibling cycles. It does not see a cycle through a package's own `__init__`."""

import grimp
import networkx


def test_no_module_is_in_an_import_cycle():
    imports = grimp.build_graph("hamcomp", "passes", cache_dir=None)
    graph = networkx.DiGraph({module: imports.find_modules_directly_imported_by(module) for module in imports.modules})
    assert [sorted(cycle) for cycle in networkx.strongly_connected_components(graph) if len(cycle) > 1] == []
