"""Figures, drawn from plain records. They need no display and no matplotlib back end."""

import os
import sys
from contextlib import suppress

# Importing matplotlib raises if MPLBACKEND names a back end that it does not know.
if os.environ.get("MPLBACKEND") and "matplotlib" not in sys.modules:
    _backend = os.environ.pop("MPLBACKEND")
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = _backend
    with suppress(ValueError):
        matplotlib.rcParams["backend"] = _backend
