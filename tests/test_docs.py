"""The examples of each page run in order in a temporary directory that holds examples/.

python    Executed; the blocks of one page share their variables.
sh        Each line that starts with `hamcomp` must exit with status 0.
console   Each `$ hamcomp …` line runs, and the lines below it must equal its output and errors. A line of `…` matches
          any lines, and `…` within a line matches any text. `$ cat FILE` is compared in the same way.
yaml, csv Saved as NAME if the first line is `# NAME`.
shell     Not run: for commands that install, take long or need other hardware.
"""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.paths import ROOT

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def matches_output(expected, actual):
    pattern = "".join(
        r"(?:.*\n)*?" if line.strip() == "…" else ".*".join(map(re.escape, line.rstrip().split("…"))) + r" *\n"
        for line in expected.strip("\n").splitlines()
    )
    return re.fullmatch(pattern, actual.strip("\n") + "\n" if actual else "") is not None


def check_console_block(cli, body):
    preamble, *sessions = re.split(r"^\$ ", body, flags=re.MULTILINE)
    assert not preamble, f"a console block starts with '$ COMMAND':\n{body}"
    for session in sessions:
        command, _, expected = session.partition("\n")
        program, *arguments = shlex.split(command, comments=True)
        assert program in ("hamcomp", "cat"), f"use a shell block for '{command}'"
        if program == "cat":
            actual = "".join(Path(name).read_text("utf-8") for name in arguments)
        else:
            outcome = cli(*arguments)
            actual = outcome.out + outcome.err
        assert matches_output(expected, actual), f"$ {command}\n{actual}"


@for_each_page
def test_examples_run_and_print_what_the_page_shows(cli, page):
    variables = {}
    for language, body in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            if "qiskit_ibm_runtime" in body:  # not installable on every Python; see pyproject.toml
                pytest.importorskip("qiskit_ibm_runtime")
            exec(compile(body, page.name, "exec"), variables)
        elif language == "console":
            check_console_block(cli, body.replace("\\\n", " "))
        elif language == "sh":
            for line in body.replace("\\\n", " ").splitlines():
                if line.startswith("hamcomp "):
                    outcome = cli(*shlex.split(line, comments=True)[1:])
                    assert outcome.status == 0, f"{line}\n{outcome.out}{outcome.err}"
        elif language in ("yaml", "csv") and (name := re.match(r"# (\S+\.\w+)\n", body)):
            Path(name[1]).write_text(body, "utf-8")


@for_each_page
def test_links_resolve_to_files_and_headings(page):
    def list_anchors(path):
        headings = re.findall(r"^#+ (.*)", BLOCK.sub("", path.read_text("utf-8")), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    broken_links = []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8"))):
        path = page.parent / target if target else page
        if not path.exists() or (anchor and anchor not in list_anchors(path)):
            broken_links.append(f"{target}#{anchor}")
    assert broken_links == []


def test_the_readme_shows_the_output_of_its_first_command(cli):
    expected = re.search(r"```text\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)[1]
    actual = cli("run", "examples/circle.yaml").out
    assert matches_output(expected + "…", actual), actual


@pytest.mark.parametrize(
    ("expected", "is_match"),
    [("a\nb 1\nc", True), ("a\n…", True), ("…\nb …\n…", True), ("a\nb 1", False), ("a\nb 2\nc", False), ("", False)],
)
def test_output_comparison(expected, is_match):
    assert matches_output(expected, "a\nb 1\nc\n") == is_match
