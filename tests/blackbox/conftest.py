"""Fixtures for tests on real processes. harness/__init__.py shows how to use them."""

import os
from collections.abc import Generator, Iterator
from pathlib import Path

import pytest

from harness import Client, Lab, Node

DEFAULT_VARIANT = os.environ.get("MUSTER_TEST_VARIANT", "asan")
JAVA_GROUPS = 2


def variants_of(test: pytest.Item) -> list[str]:
    if test.get_closest_marker("release"):
        return ["release"]
    if test.get_closest_marker("threaded") and "MUSTER_TEST_VARIANT" not in os.environ:
        return [DEFAULT_VARIANT, "tsan"]
    return [DEFAULT_VARIANT]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    variants = variants_of(metafunc.definition)
    if "variant" in metafunc.fixturenames and len(variants) > 1:
        metafunc.parametrize("variant", variants)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Queues the Java tests in a few groups, a file staying in one so that its tests can share a server."""
    groups: dict[Path, int] = {}
    for item in items:
        if item.get_closest_marker("java"):
            group = groups.setdefault(item.path, len(groups) % JAVA_GROUPS)
            item.add_marker(pytest.mark.xdist_group(f"java{group}"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Shows the log of every process that a failed test had started."""
    report = yield
    if report.failed and report.when != "teardown":
        labs = [value for value in (getattr(item, "funcargs", None) or {}).values() if isinstance(value, Lab)]
        report.sections += [(f"log of {process.name}", process.log_tail()) for lab in labs for process in lab.processes]
    return report


@pytest.fixture
def variant(request: pytest.FixtureRequest) -> str:
    return variants_of(request.node)[0]


@pytest.fixture
def lab(request: pytest.FixtureRequest, tmp_path: Path, variant: str) -> Iterator[Lab]:
    with Lab(tmp_path, variant, java_allowed=bool(request.node.get_closest_marker("java"))) as lab:
        yield lab


@pytest.fixture(scope="module")
def module_lab(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Lab]:
    """For what is too slow to start for each test, such as a Java server."""
    with Lab(tmp_path_factory.mktemp("module"), DEFAULT_VARIANT, java_allowed=True) as lab:
        yield lab


@pytest.fixture
def node(lab: Lab) -> Node:
    return lab.node()


@pytest.fixture
def client(node: Node) -> Client:
    return node.client


@pytest.fixture
def cluster(lab: Lab) -> list[Node]:
    return lab.cluster(3)
