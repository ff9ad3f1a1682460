"""The style shared by every figure, and saving a figure atomically."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hamcomp.runtime.diagnostics import InputError, Span
from hamcomp.runtime.files import PathLike, check_output, write_atomically
from hamcomp.runtime.text import sanitize_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct with every common colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, GREY = COLOURS = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#C9B800", "#777777",
)  # fmt: skip
# Metadata that removes each format's timestamp, so that equal figures give equal files.
_METADATA: dict[str, dict[str, Any]] = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
FORMATS = tuple(_METADATA)


@contextmanager
def use_plot_style() -> Iterator[None]:
    """Apply our style on top of matplotlib's defaults. A user's matplotlibrc may need LaTeX or missing fonts."""
    import matplotlib.style
    from cycler import cycler

    settings: Any = {
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 11,
        "figure.constrained_layout.use": True,
        "legend.frameon": False,
        "savefig.dpi": 130,
        "svg.hashsalt": "hamcomp",
    }
    with matplotlib.style.context(settings, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def escape_mathtext(text: object) -> str:
    """Return a user's `text` escaped, so that matplotlib does not parse it as mathematics."""
    return sanitize_text(text).replace("$", r"\$")


def create_figure(columns: int = 1, rows: int = 1, width: float = 4.8, height: float = 4.0) -> tuple[Figure, Any]:
    """Return a figure of `columns` × `rows` panels, each `width` × `height` inches, and its axes as a flat array."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width * columns, height * rows))
    # Without pyplot, a notebook has no other way to display the figure.
    figure._repr_png_ = partial(encode_figure, figure, ".png")  # type: ignore[attr-defined]
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def check_plot(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Raise InputError unless `path` is writable, is not among `inputs` and has the suffix of a plot format."""
    check_output(path, inputs)
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError("cannot tell the plot's format", f"end the name in {', '.join(FORMATS)}", Span(str(path)))


def render_figure(draw: Callable[[], Figure], path: PathLike | None, inputs: Iterable[PathLike] = ()) -> Figure:
    """Call `draw` in our style, and save its figure to `path` unless that is None. `inputs` are never overwritten."""
    if path is not None:
        check_plot(path, inputs)
    with use_plot_style():
        figure = draw()
    if path is not None:
        content = encode_figure(figure, Path(path).suffix.lower())
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)
    return figure


def encode_figure(figure: Figure, suffix: str) -> bytes:
    """Return the file content of `figure` in the format of `suffix`, such as ".png"."""
    content = BytesIO()
    with use_plot_style():
        figure.savefig(content, format=suffix[1:], metadata=_METADATA[suffix])
    return content.getvalue()
