"""Shapes: which outputs of the previous layer each unit reads.

A layer applies each of its `units` rows of weights at every position. A dense layer has one position, whose window
is the whole previous layer. Inputs and outputs are ordered by channel, then row, then column.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..errors import CompileError

type Size = tuple[int, int]  # height and width


@dataclass(frozen=True)
class Convolution:
    """A convolution with no padding."""

    kernel: Size
    stride: Size = (1, 1)
    image: Size | None = None  # of the data, in the first layer; later layers read the previous one's output


class HasShape(Protocol):
    @property
    def units(self) -> int: ...

    @property
    def conv(self) -> Convolution | None: ...


@dataclass(frozen=True)
class LayerShape:
    channels: int  # of the input; for a dense layer, its fan-in
    image: Size = (1, 1)
    conv: Convolution = Convolution((1, 1))

    @property
    def window_size(self) -> int:
        return self.channels * self.conv.kernel[0] * self.conv.kernel[1]

    @property
    def output_image(self) -> Size:
        height, width = ((self.image[axis] - self.conv.kernel[axis]) // self.conv.stride[axis] + 1 for axis in (0, 1))
        return height, width

    @property
    def position_count(self) -> int:
        return self.output_image[0] * self.output_image[1]

    def list_windows(self) -> NDArray[np.intp]:
        """Return the sources that each position reads, as positions × `window_size`."""
        indices = np.arange(self.channels * self.image[0] * self.image[1]).reshape(self.channels, *self.image)
        windows = sliding_window_view(indices, (self.channels, *self.conv.kernel))[0]
        return windows[:: self.conv.stride[0], :: self.conv.stride[1]].reshape(self.position_count, self.window_size)


def check_image(image: Size, input_count: int) -> None:
    """Raise CompileError unless `image` has `input_count` pixels."""
    if image[0] * image[1] != input_count:
        message = f"an image of {image[0]}×{image[1]} does not match the {input_count:,} inputs"
        raise CompileError(message, "give 'data.shape' one pixel for each input", ("data", "shape"))


def iter_shapes(layers: Iterable[HasShape], input_count: int) -> Iterator[LayerShape]:
    """Yield the shape of each of `layers` on `input_count` inputs. Raises CompileError if a kernel does not fit."""
    channels, image, fan_in = 1, None, input_count
    for depth, layer in enumerate(layers):
        shape, where = LayerShape(fan_in), ("layers", depth, "conv")
        if conv := layer.conv:
            image = image if depth else conv.image
            if image is None:
                fix = "put convolutions before dense layers" if depth else "add 'shape: [HEIGHT, WIDTH]' under 'data'"
                raise CompileError("a convolution needs an image as its input", fix, where)
            check_image(image, fan_in // channels)
            if conv.kernel[0] > image[0] or conv.kernel[1] > image[1]:
                message = f"the kernel of {conv.kernel[0]}×{conv.kernel[1]} exceeds its input of {image[0]}×{image[1]}"
                raise CompileError(message, "use a smaller kernel", where)
            shape = LayerShape(channels, image, conv)
        yield shape
        channels, image, fan_in = layer.units, shape.output_image if conv else None, layer.units * shape.position_count
