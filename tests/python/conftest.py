"""Fixtures for every Python test. `-k cuda` selects the tests that need a GPU."""

import contextlib
import functools
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from python_worker import Worker

ROOT = Path(__file__).resolve().parents[2]


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes more than a few seconds")


def pytest_terminal_summary(terminalreporter):
    """A line for each reason to skip. pytest's own list has one for each test."""
    skipped = terminalreporter.stats.get("skipped", [])
    for reason, count in Counter(report.longrepr[2] for report in skipped).items():
        terminalreporter.write_line(f"{reason} ({count})")


def require_cuda():
    import torch

    if torch.cuda.is_available():
        return
    if os.environ.get("ROLLMARK_REQUIRE_GPU") == "1":
        pytest.fail("ROLLMARK_REQUIRE_GPU=1, and PyTorch finds no CUDA device")
    pytest.skip("PyTorch finds no CUDA device")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """Runs the test on each kind of device."""
    if request.param == "cuda":
        require_cuda()
    return request.param


@pytest.fixture(params=["cuda"])
def cuda(request):
    """Runs the test on a GPU only."""
    require_cuda()
    return request.param


@pytest.fixture(scope="session")
def program():
    """The built `rollmark` program; ROLLMARK_PROGRAM names another."""
    if chosen := os.environ.get("ROLLMARK_PROGRAM"):
        return Path(chosen).absolute()
    folders = os.pathsep.join([str(ROOT / "build/bin"), str(Path(sys.executable).parent)])
    found = shutil.which("rollmark", path=folders)
    if found is None:
        pytest.fail("the rollmark program is not built: run `make test`, or set ROLLMARK_PROGRAM")
    return Path(found)


@pytest.fixture(scope="module")
def worker_on():
    """The Python worker of a device, which a file's tests share."""
    with contextlib.ExitStack() as workers:
        yield functools.cache(lambda device: workers.enter_context(Worker(device)))


@pytest.fixture
def measure(worker_on, device):
    return worker_on(device).measure
