"""A bundle's gauge: the place, turn and scale of each part of the scene, which cost nothing.

Left free, they let a solve converge faster. The result is then moved back, so that one image, the
anchor, keeps its pose, and another, the ruler, keeps its distance from that. Poses are few, and are
worked on on the host; the points stay where they are.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, as_array, on_host
from ._model import Flags, find_parts

Floats = NDArray[np.float64]
Images = NDArray[np.intp]

# An image with this many times fewer observations than the mean is too loose to go by.
_WEAK_IMAGE_RATIO = 10
# That is judged from about so many observations for each image.
_SAMPLES_FOR_EACH_IMAGE = 32
# Two centres that are closer than this share of their distance from the origin are one.
_CENTRE_ROUNDING = 1e-13
# Finding the parts takes a pass over all observations. It is spared where moving the scene as one
# takes no image more than this many times as far from its start as the solve took any.
_HARMLESS_MOVE = 10
# NumPy moves so many points at once.
_PIECE = 8192


def _product_table() -> Floats:
    """Of quaternions x, y, z, w:  (p q)[k] is the sum of table[i, j, k] p[i] q[j]."""
    table = np.zeros((4, 4, 4))
    table[3] = table[:, 3] = np.eye(4)
    for i, j, k in [(0, 1, 2), (1, 2, 0), (2, 0, 1)]:
        table[i, j, k], table[j, i, k], table[i, i, 3] = 1, -1, -1
    return table


_PRODUCT = _product_table()
_CONJUGATE = np.array([-1.0, -1, -1, 1])
# From the 16 products of a quaternion's entries to the matrix of  v -> q v conjugate(q).
_MATRIX = np.einsum("ijk,klm,l->ilmj", _PRODUCT, _PRODUCT, _CONJUGATE)[..., :3, :3].reshape(16, 9)


def _lengths(vectors: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return lengths


class Cameras:
    """Poses from the world to the camera, on the host."""

    def __init__(self, poses: Floats) -> None:
        # NumPy is fastest along long rows, so here the images come last.
        self.poses, entries = poses, poses.T.copy()
        products = (entries[:4, None] * entries[:4]).reshape(16, -1)
        self.rotations = (_MATRIX.T @ products / products[::5].sum(0)).reshape(3, 3, -1)
        self.centres: Floats = -(self.rotations * entries[4:, None]).sum(0).T

    def anchor_and_ruler(self, images: Images, counts: Any) -> tuple[int, int | None]:
        """The upper quartile is far, yet no image that was registered far astray."""
        seen = counts[images]
        images = images[seen * _WEAK_IMAGE_RATIO * len(images) >= seen.sum()]
        origin = self.centres[images[0]]
        distances = _lengths(self.centres[images] - origin)
        order = distances.argsort(kind="stable")
        order = order[distances[order] > _CENTRE_ROUNDING * math.hypot(*origin)]
        return images[0], images[order[3 * (len(order) - 1) // 4]] if len(order) else None


class _Similarity(NamedTuple):
    """Takes a point X to  X @ matrix + shift."""

    anchor: int
    matrix: Floats
    shift: Floats
    scale: float
    turn: Floats  # A pose's quaternion is multiplied by this one.

    @classmethod
    def back(cls, before: Cameras, now: Cameras, images: Images, counts: Any) -> "_Similarity":
        anchor, ruler = before.anchor_and_ruler(images, counts)
        start, end, scale = now.centres[anchor], before.centres[anchor], 1.0
        if ruler is not None and (length := math.dist(now.centres[ruler], start)) > 0:
            scale = math.dist(before.centres[ruler], end) / length
        matrix = scale * now.rotations[..., anchor].T @ before.rotations[..., anchor]
        turn = (now.poses[anchor, :4] * _CONJUGATE) @ (before.poses[anchor, :4] @ _PRODUCT)
        return cls(anchor, matrix, end - start @ matrix, scale, turn / math.hypot(*turn))

    def of_poses(self, now: Cameras) -> Floats:
        linear = np.zeros((7, 7))
        linear[:4, :4], linear[4:, 4:] = self.turn @ _PRODUCT, self.scale * np.eye(3)
        poses = now.poses @ linear
        poses[:, 4:] -= ((self.matrix @ self.shift / self.scale) @ now.rotations).T
        return poses

    def move_points(self, points: Array, given: Any) -> None:
        """In place, but not those that equal the given ones, which are unobserved."""
        numbers = points.upload(np.vstack([self.matrix, self.shift]))
        pieces, shift = [(points.data, given)], numbers[3]
        if isinstance(numbers, np.ndarray) and points.device is None:
            # NumPy is much faster with pieces that stay in the cache, and a shift of their shape.
            starts = range(0, len(given), _PIECE)
            pieces = [(points.data[k : k + _PIECE], given[k : k + _PIECE]) for k in starts]
            shift = np.tile(shift, (min(_PIECE, len(given)), 1))
        for piece, old in pieces:
            moved, stayed = piece @ numbers[:3], piece == old
            moved += shift if shift.ndim == 1 else shift[: len(piece)]
            if stayed.any():
                unobserved = stayed.all(1)
                moved[unobserved] = piece[unobserved]
            piece[...] = moved


class Tracks(NamedTuple):
    """The indices of the observations, of any library."""

    images: Any
    points: Any

    def among(self, kept: Any) -> "Tracks":
        """By a mask that lies beside the indices."""
        return self if kept.all() else Tracks(self.images[kept], self.points[kept])

    def counts(self, image_count: int) -> Any:
        """Proportional to each image's observations. The stride avoids the period of the images."""
        stride = max(1, len(self.images) // (_SAMPLES_FOR_EACH_IMAGE * image_count))
        while math.gcd(stride, image_count) > 1:
            stride -= 1
        return np.bincount(on_host(self.images[::stride]), minlength=image_count)

    def parts(self, image_count: int, point_count: int) -> tuple[Images, Images]:
        """For each image and each point, the first image of its part; -1 if it is unobserved."""
        images, points = on_host(self.images), on_host(self.points)
        viewers = np.full(point_count, -1)
        viewers[points] = images
        roots = find_parts(image_count, images, viewers[points])
        roots[np.bincount(images, minlength=image_count) == 0] = -1
        return roots, np.where(viewers < 0, -1, roots[viewers])


def restore(given: tuple[Array, Array], solved: tuple[Array, Array], tracks: Tracks) -> Any:
    """Takes pairs of poses and points. Moves the solved points back, and returns their poses."""
    before, now = Cameras(on_host(given[0].data)), Cameras(on_host(solved[0].data))
    # A pose that has not moved is unobserved. Its quaternion has been normalized.
    moving = np.flatnonzero((before.poses[:, 4:] != now.poses[:, 4:]).any(axis=1))
    if len(moving) == 0:
        return solved[0].data
    counts, poses, points = tracks.counts(len(now.poses)), now.poses.copy(), solved[1]

    def move_poses(way: _Similarity, images: Images) -> None:
        poses[images] = way.of_poses(now)[images]
        poses[way.anchor] = before.poses[way.anchor]
        poses[way.anchor, :4] /= math.hypot(*poses[way.anchor, :4])

    whole = _Similarity.back(before, now, moving, counts)
    farthest = _lengths(now.centres @ whole.matrix + whole.shift - before.centres)[moving].max()
    with points.selected():
        if farthest <= _HARMLESS_MOVE * _lengths(now.centres - before.centres).max():
            move_poses(whole, moving)
            whole.move_points(points, given[1].data)
            return solved[0].upload(poses)
        of_images, of_points = tracks.parts(len(poses), points.shape[0])
        for part in np.unique(of_images[of_images >= 0]):
            images = np.flatnonzero(of_images == part)
            way = _Similarity.back(before, now, images, counts)
            move_poses(way, images)
            members = points.upload(np.flatnonzero(of_points == part))
            own = as_array(points.data[members])
            way.move_points(own, given[1].data[members])
            points.data[members] = own.data
    return solved[0].upload(poses)


def held_coordinates(
    poses: Array, tracks: Tracks, constant: tuple[Flags, Flags]
) -> NDArray[np.int32]:
    """For each pose, the bits of its step that fix what the constant poses and points leave free.

    A part with constant points, or with two constant poses, is taken to be fixed.
    """
    cameras = Cameras(on_host(poses.data))
    counts, held = tracks.counts(poses.shape[0]), np.zeros(poses.shape[0], np.int32)
    of_images, of_points = tracks.parts(len(held), len(constant[1]))
    for part in np.setdiff1d(of_images[of_images >= 0], of_points[constant[1]]):
        images = np.flatnonzero(of_images == part)
        fixed = images[constant[0][images]]
        if len(fixed) > 1:
            continue
        counts[fixed] = counts.max()
        anchor, ruler = cameras.anchor_and_ruler(np.concatenate([fixed, images]), counts)
        held[anchor] = 0b111111
        if ruler is not None:
            baseline = cameras.rotations[..., ruler] @ (
                cameras.centres[ruler] - cameras.centres[anchor]
            )
            held[ruler] = 0b1000 << int(abs(baseline).argmax())
    return held
