"""import-linter holds the order of the packages. This holds the modules within them."""

from graphlib import TopologicalSorter

import grimp


def test_no_module_is_part_of_an_import_cycle():
    """Imports inside functions, and those for type checking, count too."""
    graph = grimp.build_graph("rulecraft", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(imports) > 100
    TopologicalSorter(imports).prepare()  # Raises CycleError, which names the modules.
