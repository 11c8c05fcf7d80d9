"""The package's layers, stubs and docstring examples."""

import doctest
import importlib
import re
from operator import attrgetter
from pathlib import Path

import pytest

import fastcluster_vn

ROOT = Path(fastcluster_vn.__file__).parent
LAYERS = """_core _simd _search partition hierarchy density grid model metrics data analysis plot
report distributed cli""".split()  # noqa: SIM905
SOURCES = sorted(path for path in ROOT.glob("*/*") if path.suffix in (".py", ".pyx", ".pxd"))


def module_of(path):
    return importlib.import_module(f"fastcluster_vn.{path.parent.name}.{path.stem}")


def test_imports_point_only_to_earlier_layers():
    pattern = re.compile(r"^\s*(?:from|import|cimport) (?:\.\.|fastcluster_vn\.)(\w+)", re.M)
    edges = {
        (path, target) for path in SOURCES for target in pattern.findall(path.read_text("utf-8"))
    }
    assert len(edges) > 100
    assert not [
        f"{path.relative_to(ROOT)} imports {target}"
        for path, target in edges
        if LAYERS.index(target) > LAYERS.index(path.parent.name)
    ]


def signatures(source):
    """{function or Class.method: its parameters' names}, in a .pyx or a .pyi file."""
    found, owner = {}, ""
    pattern = r"^(?:cdef )?class (\w+)|^( {4})?(?:def|cpdef [\w ]+?) (\w+)\(([^)]*)\)"
    for name, indent, function, parameters in re.findall(pattern, source, re.M):
        owner = name or owner
        if function == "__init__" or function[:1].isalpha():
            parameters = re.sub(r"\[[^=]*?\]+|not None|or None", "", parameters)
            found[f"{owner}.{function}" if indent else function] = [
                re.split("[:=]", parameter)[0].split()[-1]
                for parameter in parameters.split(",")
                if parameter.strip()
            ]
    return found


@pytest.mark.parametrize("path", sorted(ROOT.glob("*/*.pyi")), ids=lambda path: path.stem)
def test_stubs_match_the_kernels(path):
    declared = signatures(path.read_text("utf-8"))
    defined = signatures(path.with_suffix(".pyx").read_text("utf-8"))
    for name, parameters in defined.items():
        if name in declared or not name.endswith("__init__"):  # which may be inherited
            assert declared.get(name) == parameters, name
    for name in declared.keys() - defined.keys():  # read-only attributes
        assert attrgetter(name)(module_of(path))


def test_each_kernel_that_python_can_call_has_a_stub():
    callable_ones = [p for p in SOURCES if p.suffix == ".pyx" and signatures(p.read_text("utf-8"))]
    assert callable_ones
    assert not [path.name for path in callable_ones if not path.with_suffix(".pyi").exists()]


@pytest.mark.parametrize(
    "path",
    [path for path in SOURCES if path.suffix == ".py" and " >>> " in path.read_text("utf-8")],
    ids=lambda path: f"{path.parent.name}.{path.stem}",
)
def test_docstring_examples(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(module_of(path))
    assert results.attempted and not results.failed
