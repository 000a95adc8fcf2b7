"""The set-up scripts and the commit stamp, on small trees of their own."""

import json
import os
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SEARCH_PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

# In place of the real project: a "program" that prints its folder and arguments, and exits 3.
TINY_PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(tiny NONE)
message(STATUS "noise on stdout")
configure_file(program.sh bin/rollmark COPYONLY)
add_custom_target(product COMMAND ${CMAKE_COMMAND} -E echo "more noise")
"""
FAKE_APT = 'case "$*" in *absent*) echo "E: no such package"; exit 100;; *) echo Unpacking;; esac'


def run(*command, cwd, check=True):
    variables = {**os.environ, "PATH": SEARCH_PATH, "ROLLMARK_OFFLINE": "1"}
    variables.pop("PYTHONPATH", None)
    return subprocess.run(
        command, cwd=cwd, env=variables, check=check, capture_output=True, text=True
    )


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "my clone"
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    (folder / "CMakeLists.txt").write_text(TINY_PROJECT)
    (folder / "program.sh").write_text('#!/bin/sh\nprintf "%s|" "$PWD" "$@"\nexit 3\n')
    (folder / "program.sh").chmod(0o755)
    return folder


@pytest.fixture
def users_python(tmp_path):
    venv.create(tmp_path / "theirs", symlinks=True)
    return tmp_path / "theirs/bin/python"


def launch(python, clone, *arguments):
    launcher = clone / "scripts/run_profile_suite.py"
    return run(python, launcher, *arguments, cwd=clone.parent, check=False)


def test_launcher_builds_once_and_leaves_stdout_to_the_program(users_python, clone):
    first, second = (launch(users_python, clone, "--output", "a b.csv") for _ in range(2))
    for done in first, second:
        assert done.returncode == 3
        assert done.stdout == f"{clone.parent}|run|--csv|--json|--output|a b.csv|"
    assert "could not install PyTorch" in first.stderr
    assert "without the Python package" in first.stderr
    assert "PyTorch" not in second.stderr and "noise" not in second.stderr


def test_launchers_that_start_together_build_once(users_python, clone):
    with ThreadPoolExecutor() as ranks:
        all_done = list(ranks.map(lambda _: launch(users_python, clone), range(3)))
    assert [done.returncode for done in all_done] == [3] * 3
    assert sum("could not install PyTorch" in done.stderr for done in all_done) == 1


def test_launcher_never_runs_a_stale_program(users_python, clone):
    launch(users_python, clone)
    (clone / "CMakeLists.txt").write_text(TINY_PROJECT + 'message(FATAL_ERROR "broken")')
    done = launch(users_python, clone)
    assert (done.returncode, done.stdout) == (1, "")
    assert "broken" in done.stderr and "Traceback" not in done.stderr


def test_pytorch_in_the_users_own_venv_is_reused(users_python, clone):
    theirs = next(users_python.parents[1].glob("lib/*/site-packages"))
    (theirs / "torch.py").touch()
    (theirs / "torch-2.11.0.dist-info").mkdir()
    (theirs / "torch-2.11.0.dist-info/METADATA").write_text("Name: torch\nVersion: 2.11.0\n")
    assert "PyTorch" not in launch(users_python, clone).stderr
    found = run(clone / ".venv/bin/python", "-c", "import torch; print(torch.__file__)", cwd=clone)
    assert found.stdout.strip() == str(theirs / "torch.py")


@pytest.mark.parametrize("packages", [["good"], ["good", "absent"]])
def test_apt_is_heard_only_when_it_fails(clone, packages):
    tools = clone / ".venv/bin"  # The first place where the set-up looks for a program.
    tools.mkdir(parents=True)
    for name, script in {"sudo": 'shift; exec "$@"', "apt-get": FAKE_APT}.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    code = f"from bootstrap import system; system.install({{}}, also={packages})"
    variables = ["ROLLMARK_OFFLINE=0", f"PATH={tools}:{SEARCH_PATH}"]
    said = run("env", *variables, sys.executable, "-c", code, cwd=clone / "scripts").stderr
    assert "installing good" in said and "Unpacking" not in said
    assert said.count("E: no such package") == packages.count("absent")
    assert ("could not install Debian's absent" in said) == ("absent" in packages)


@pytest.mark.parametrize("history", [True, False], ids=["clone", "stamped copy"])
def test_a_build_knows_its_commit_and_any_edit(tmp_path, history):
    shutil.copytree(ROOT / "cmake", tmp_path / "cmake")
    (tmp_path / "src/support").mkdir(parents=True)
    (tmp_path / "src/support/build_info.cpp.in").write_text('["@COMMIT@", @DIRTY@]')
    (tmp_path / "CMakeLists.txt").touch()
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "First"]:
        run(*git, *step, cwd=tmp_path)
    commit = run("git", "rev-parse", "HEAD", cwd=tmp_path).stdout.strip()
    if not history:
        run("cmake", "-P", "cmake/WriteStamp.cmake", cwd=tmp_path)
        shutil.rmtree(tmp_path / ".git")

    def build_info():
        script = "cmake/WriteBuildInfo.cmake"
        run("cmake", f"-DSOURCE={tmp_path}", "-DOUTPUT=info", "-P", script, cwd=tmp_path)
        return json.loads((tmp_path / "info").read_text())

    (tmp_path / "my_workload.py").touch()
    assert build_info() == [commit, False]
    (tmp_path / "src/new.cpp").touch()
    assert build_info() == [commit, True]
    (tmp_path / "src/new.cpp").unlink()
    (tmp_path / "CMakeLists.txt").write_text("edited")
    assert build_info() == [commit, True]
