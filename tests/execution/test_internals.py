"""The private APIs that we lean on, and the dependencies that we declare."""

import ast
import importlib.metadata
import pkgutil
import re
import sys
import tomllib
from pathlib import Path

import dask.threaded
import numba
import numpy as np
import pytest

import dwkmeans
from dwkmeans.execution.distributed_internals import is_inside_task

PACKAGE = Path(dwkmeans.__file__).parent
PRIVATE = {
    "execution/dask_internals.py": [
        "dask.base:get_scheduler",
        "dask.threaded:default_pool",
        "dask.threaded:pools",
        "dask.threaded:pools_lock",
    ],
    "execution/distributed_internals.py": [
        "distributed.client:_current_client",
        "distributed.client:_global_clients",
        "distributed.worker:thread_state",
    ],
    "scan/numba_internals.py": [
        "numba.core.base:BaseContext.make_array",
        "numba.core.caching:FunctionCache.load_overload",
        "numba.core.caching:FunctionCache.save_overload",
        "numba.core.cgutils:get_or_insert_function",
        "numba.core.cgutils:unpack_tuple",
        "numba.core.cpu:CPUTargetOptions._nrt",
        "numba.core.cpu:CPUTargetOptions.no_cfunc_wrapper",
        "numba.core.cpu:CPUTargetOptions.no_cpython_wrapper",
        "numba.core.serialize:dumps",
    ],
}
MARKS = {
    "execution/dask_internals.py": r"get_scheduler|threaded\.(default_pool|pools)",
    "execution/distributed_internals.py": r"thread_state|distributed\.(client|worker)\b",
    "scan/numba_internals.py": r"numba\.core|cgutils|_nrt\b|make_array|no_c\w+_wrapper",
}


@pytest.mark.parametrize(("home", "name"), [(home, name) for home, names in PRIVATE.items() for name in names])
def test_a_private_name_is_still_there(home, name):
    try:
        pkgutil.resolve_name(name)
    except ImportError, AttributeError:
        pytest.fail(f"{name} has moved: update dwkmeans/{home}", pytrace=False)


@pytest.mark.parametrize("home", MARKS)
def test_private_names_are_used_in_one_place(home):
    users = [file for file in PACKAGE.rglob("*.py") if re.search(MARKS[home], file.read_text(encoding="utf-8"))]
    assert users == [PACKAGE / home]


def test_dask_keeps_its_threads_where_we_look():
    dask.threaded.get({"a": (int,)}, "a")
    pools = [dask.threaded.default_pool, *(pool for each in dask.threaded.pools.values() for pool in each.values())]
    found = [pool for pool in pools if getattr(pool, "_threads", None) and hasattr(pool, "_shutdown")]
    assert found, "update dwkmeans/execution/dask_internals.py"


def test_distributed_keeps_its_threads_where_we_look(client):
    remedy = "update dwkmeans/execution/distributed_internals.py"
    assert client.submit(is_inside_task).result() and not is_inside_task(), remedy
    assert getattr(client.loop.asyncio_loop, "_thread_id", None), remedy


def test_numba_takes_our_cache_and_counts_no_references():
    from dwkmeans.scan.numba_internals import kernel

    def allocate():
        return np.zeros(1).sum()

    remedy = "update dwkmeans/scan/numba_internals.py"
    assert kernel(allocate).stats.cache_path, remedy
    assert numba.njit(allocate)() == 0
    with pytest.raises(numba.TypingError):  # allocating needs reference counts
        kernel(allocate)()


def imported_modules():
    for file in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_import_is_declared():
    def normal(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["project"]
    extras = [needs for name, needs in project["optional-dependencies"].items() if name not in ("test", "lint")]
    declared = {normal(need) for needs in (project["dependencies"], *extras) for need in needs}
    providers = importlib.metadata.packages_distributions()
    modules = set(imported_modules()) - sys.stdlib_module_names - {"dwkmeans"}
    assert not [module for module in modules if declared.isdisjoint(map(normal, providers.get(module, [module])))]
