"""The examples that ship with the package."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hamcomp import passes
from hamcomp.passes.errors import suggest_name
from hamcomp.runtime.diagnostics import InputError, Span
from hamcomp.runtime.display import Displayable, format_table
from hamcomp.runtime.files import PathLike, write_atomically

# Beside passes/, both in a checkout and in the wheel.
EXAMPLES_DIRECTORY = Path(passes.__file__).parent.parent / "examples"


@dataclass(frozen=True, repr=False)
class Examples(Displayable):
    """Each example's summary and, if one was copied, its files."""

    summaries: dict[str, str]
    files: tuple[Path, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {"examples": self.summaries, "files": [str(path) for path in self.files]}

    def __str__(self) -> str:
        if self.files:
            return "\n".join(f"wrote {path}" for path in self.files)
        return "\n".join(format_table([list(row) for row in self.summaries.items()], left=2))


def example(name: str | None = None, folder: PathLike = ".") -> Examples:
    """List the examples, or copy the example `name` into `folder`. A different file there is never overwritten."""
    # An example is NAME.yaml or NAME.md, whose first line is its summary, with any NAME.csv and NAME-*.csv.
    main_files = {path.stem: path for path in sorted(EXAMPLES_DIRECTORY.iterdir()) if path.suffix in (".yaml", ".md")}
    summaries = {stem: path.read_text("utf-8").partition("\n")[0].lstrip("# ") for stem, path in main_files.items()}
    if name is None:
        return Examples(summaries)
    stem = name.lower().removesuffix(".yaml")
    if stem not in main_files:
        raise InputError(f"there is no example '{name}'", suggest_name(stem, main_files))
    sources = [
        main_files[stem],
        *sorted([*EXAMPLES_DIRECTORY.glob(f"{stem}.csv"), *EXAMPLES_DIRECTORY.glob(f"{stem}-*.csv")]),
    ]
    copies = {Path(folder, source.name): source.read_bytes() for source in sources}
    for target, content in copies.items():
        if target.is_file() and target.read_bytes() != content:
            raise InputError(
                "a different file of this name exists", "move it, or use another directory", Span(str(target))
            )
    with ExitStack() as transaction:
        for target, content in copies.items():
            transaction.enter_context(write_atomically(target)).write_bytes(content)
    return Examples({stem: summaries[stem]}, tuple(copies))
