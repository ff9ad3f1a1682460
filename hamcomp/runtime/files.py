"""Reading text files, and replacing output files atomically."""

import csv
import json
import os
import secrets
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from hamcomp.runtime.diagnostics import InputError, InputTooLarge, Span
from hamcomp.runtime.signals import unwind_on_termination
from hamcomp.runtime.text import format_byte_size

type PathLike = str | os.PathLike[str]

_MAX_SYMLINK_DEPTH = 40


def read_text(path: PathLike, max_bytes: int) -> str:
    """Return the UTF-8 text at `path`, refusing a file of over `max_bytes` before it is read."""
    span = Span(str(path))
    not_text = InputError("the file is not UTF-8 text", "save it as UTF-8 (in a spreadsheet: 'CSV UTF-8')", span)
    try:
        with open(path, encoding="utf-8-sig") as file:
            # A pipe has no size until it is read.
            size = os.path.getsize(path)
            text = file.read(max_bytes + 1) if size <= max_bytes else ""
    except UnicodeDecodeError:
        raise not_text from None
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", "check the path", span) from None
    if max(size, len(text)) > max_bytes:
        amount = format_byte_size(size) if size else "too much text"
        message = f"the file has {amount}; the limit is {format_byte_size(max_bytes)}"
        raise InputTooLarge(message, "check that this is the file you meant", span)
    if "\0" in text:
        raise not_text
    return text


def read_json(path: PathLike, max_bytes: int = 2**28) -> Any:
    """Return the JSON value at `path`, of at most `max_bytes`. A duplicate key is an error."""

    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"the key '{key}' is given twice", "remove one", Span(str(path)))
        return mapping

    text = read_text(path, max_bytes)
    try:
        return json.loads(text, object_pairs_hook=build_object)
    except json.JSONDecodeError as error:
        span = Span(str(path), error.lineno, error.colno - 1, 1, text.split("\n")[error.lineno - 1])
        raise InputError(f"this is not valid JSON: {error.msg}", "correct it, or save the file again", span) from None
    except InputError:
        raise
    except RecursionError, ValueError:
        raise InputError("the JSON is nested too deep or has a huge number", "save it again", Span(str(path))) from None


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Raise InputError if `path` cannot be written or is one of `inputs`. Call it before any long computation."""
    target, span = Path(path), Span(str(path))
    if target.is_dir() or not target.parent.is_dir():
        reason = "it is a directory" if target.is_dir() else "its directory does not exist"
        raise InputError(f"cannot write the output: {reason}", "choose another path", span)
    if target.exists() and any(os.path.exists(source) and target.samefile(source) for source in inputs):
        raise InputError("the output would overwrite an input", "choose another name", span)
    if _find_stream(path) is not None:
        return
    # A rename ignores the mode of the file that it replaces, and os.access does so for root.
    if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise InputError("cannot write the output: the file is read-only", "choose another name, or chmod u+w it", span)
    if not os.access(target.resolve().parent, os.W_OK):
        raise InputError("cannot write the output: its directory is not writable", "choose another path", span)


@contextmanager
def write_atomically(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a temporary path whose content replaces `path` if the block succeeds. `path` must not be among `inputs`."""
    check_output(path, inputs)
    is_stream = _find_stream(path) is not None
    target = Path(path).resolve()
    directory = Path(tempfile.gettempdir()) if is_stream else target.parent
    temporary_path = directory / f".{secrets.token_hex(6)}{Path(path).suffix}"
    with unwind_on_termination(), _report_write_errors(path):
        try:
            is_private = is_stream or target.exists()
            temporary_path.touch(0o600 if is_private else 0o666, exist_ok=False)
            yield temporary_path
            if is_stream:
                with temporary_path.open("rb") as source, _open_text_output(path, ()) as stream:
                    shutil.copyfileobj(source, stream.buffer)
            else:
                if target.exists():
                    shutil.copymode(target, temporary_path)
                temporary_path.replace(target)
        finally:
            with suppress(OSError):
                temporary_path.unlink()


def write_text(path: PathLike, text: str | Iterable[str], inputs: Iterable[PathLike] = ()) -> None:
    """Write `text`, whole or in chunks, to `path`, which must not be among `inputs`."""
    with _open_text_output(path, inputs) as file:
        file.writelines([text] if isinstance(text, str) else text)


def write_json(path: PathLike, content: Any, inputs: Iterable[PathLike] = ()) -> None:
    """Write `content` as JSON to `path`, which must not be among `inputs`."""
    write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n", inputs)


def write_csv(path: PathLike, rows: Iterable[Iterable[Any]], inputs: Iterable[PathLike] = ()) -> None:
    """Write `rows` to `path`, which must not be among `inputs`. Text that starts like a formula gets an apostrophe."""

    def escape_formula(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    with _open_text_output(path, inputs) as file:
        csv.writer(file, lineterminator="\n").writerows(map(escape_formula, row) for row in rows)


@contextmanager
def _open_text_output(path: PathLike, inputs: Iterable[PathLike]) -> Iterator[TextIO]:
    with ExitStack() as stack:
        if (destination := _find_stream(path)) is None:
            destination = stack.enter_context(write_atomically(path, inputs))
        else:
            check_output(path, inputs)
            stack.enter_context(_report_write_errors(path))
        with open(destination, "w", encoding="utf-8", newline="", closefd=not isinstance(destination, int)) as file:
            yield file


def _find_stream(path: PathLike) -> int | PathLike | None:
    """Return the open descriptor that `path` names, `path` if it is a pipe or device, or None if it can be replaced.

    Writing through the descriptor keeps its offset and append mode, as in `-o /dev/stdout >> log`.
    """
    link = Path(path)
    for _ in range(_MAX_SYMLINK_DEPTH):
        if link.name.isdecimal() and link.parent.resolve() == Path("/dev/fd").resolve():
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return path if os.path.exists(path) and not os.path.isfile(path) else None


@contextmanager
def _report_write_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        fix = "check the directory's permissions and free space"
        raise InputError(f"cannot write the output: {error.strerror}", fix, Span(str(path))) from None
