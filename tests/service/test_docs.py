"""Every example in the manual runs. Each kind shares a process, and so its compiled kernels."""

import re
import runpy
import shlex
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    for page in PAGES:
        for code in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S):
            yield page, code


def python_blocks(address):
    import jax

    for page, code in blocks("python"):
        exec(compile(code.replace("127.0.0.1:50051", address), page.name, "exec"), {})
        jax.config.update("jax_enable_x64", False)


def scripts(address):
    for script in sorted(ROOT.glob("docs/examples/*.py")):
        sys.argv = [str(script)]
        runpy.run_path(str(script), run_name="__main__")


def commands(address):
    from evidax_service.cli.app import build

    Path("build").mkdir()
    lines = [line for _, code in blocks("sh") for line in code.replace("\\\n", " ").splitlines()]
    examples = [shlex.split(line, comments=True) for line in lines if "docs/examples/data" in line]
    assert examples
    for _, *arguments in examples:
        assert not build(arguments)(arguments, standalone_mode=False), arguments


@pytest.mark.parametrize(
    "kind",
    [commands, *(pytest.param(kind, marks=pytest.mark.slow) for kind in (python_blocks, scripts))],
)
def test_the_examples_run(kind, tmp_path, ttest_server):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    command = [sys.executable, __file__, kind.__name__, ttest_server.address]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


if __name__ == "__main__":
    from evidax_service.process import start_jax

    warnings.simplefilter("error", DeprecationWarning)
    start_jax("cpu")
    globals()[sys.argv[1]](sys.argv[2])
