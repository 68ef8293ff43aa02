"""A bundle's gauge: the place, turn and scale of each part of the scene, which cost nothing.

The library chooses the images that hold it, and moves a solved scene back: see
include/vesta/detail/gauge.h. Here is what it needs to know of the observations.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _library as c
from ._arrays import Array, address_of, on_host
from ._model import Flags, Model, find_parts

Images = NDArray[np.int32]

# How well each image is observed is judged from about so many observations for each.
_SAMPLES_FOR_EACH_IMAGE = 32
# With this share of the mean in such a sample, an image is surely above the library's tenth.
_SURE_SHARE = 0.5
# With this share of the mean, the first image is the anchor of a scene that moves as one.
_ANCHOR_SHARE = 0.1


class Tracks(NamedTuple):
    """The indices of the observations, of any library."""

    images: Any
    points: Any

    def among(self, kept: Any) -> "Tracks":
        """By a mask that lies beside the indices."""
        return self if kept.all() else Tracks(self.images[kept], self.points[kept])

    def counts(self, image_count: int, stride: int = 1) -> Any:
        """Each image's observations, among every `stride`th."""
        counts = np.bincount(on_host(self.images[::stride]), minlength=image_count)
        return counts.astype(np.int64, copy=False)

    def sampled_counts(self, image_count: int) -> Any:
        """About proportional to `counts`. The stride avoids the period of the images."""
        stride = max(1, len(self.images) // (_SAMPLES_FOR_EACH_IMAGE * image_count))
        while math.gcd(stride, image_count) > 1:
            stride -= 1
        return self.counts(image_count, stride)

    def parts(self, counts: Any, point_count: int) -> tuple[Images, Images]:
        """For each image and each point, the first image of its part; -1 if it is unobserved.

        `counts` are the exact ones.
        """
        images, points = on_host(self.images), on_host(self.points)
        viewers = np.full(point_count, -1)
        viewers[points] = images
        roots = find_parts(len(counts), images, viewers[points]).astype(np.int32)
        roots[counts == 0] = -1
        return roots, np.where(viewers < 0, -1, roots[viewers]).astype(np.int32)


def restore(model: Model, tracks: Tracks, image_count: int, point_count: int) -> None:
    """Moves a solved model back to the gauge that it has noted.

    Counting every observation and finding the parts can take as long as a solve on a card. So each
    is done only where it decides whether the first image keeps its pose.
    """
    counts = tracks.sampled_counts(image_count)
    sample_suffices = counts[0] >= _SURE_SHARE * counts.mean()
    if not sample_suffices:
        counts = tracks.counts(image_count)
    is_anchor = counts[0] > _ANCHOR_SHARE * counts.sum() / max(np.count_nonzero(counts), 1)
    if is_anchor and model.restore_gauge(counts):
        return
    if sample_suffices:
        counts = tracks.counts(image_count)
    model.restore_gauge(counts, tracks.parts(counts, point_count))


def held_coordinates(
    poses: Array, tracks: Tracks, constant: tuple[Flags, Flags]
) -> NDArray[np.int32]:
    """For each pose, the bits of its step that fix what the constant poses and points leave free.

    A part with constant points, or with two constant poses, is taken to be fixed.
    """
    cameras = on_host(poses.data)
    counts, held = tracks.counts(poses.shape[0]), np.zeros(poses.shape[0], np.int32)
    of_images, of_points = tracks.parts(counts, len(constant[1]))
    for part in np.setdiff1d(of_images[of_images >= 0], of_points[constant[1]]):
        images = np.flatnonzero(of_images == part)
        fixed = images[constant[0][images]]
        if len(fixed) > 1:
            continue
        counts[fixed] = counts.max()
        images = np.concatenate([fixed, images])
        own, seen, bits = cameras[images], counts[images], np.empty(len(images), np.int32)
        c.hold_gauge(len(images), address_of(own), address_of(seen), address_of(bits))
        held[images[bits != 0]] = bits[bits != 0]
    return held
