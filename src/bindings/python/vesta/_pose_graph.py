"""Pose graphs in the plane and in space, with g2o's conventions."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from . import _library as c
from ._arrays import HOST, Array, as_array, as_indices, as_rows, epsilon_of, on_host
from ._context import Context, context_for
from ._errors import warn_of_rank
from ._model import (
    Flags,
    Parameters,
    Residuals,
    Result,
    ShowProgress,
    as_flags,
    find_parts,
    loss_named,
    open_model,
    solve_options,
)


@dataclass(eq=False, kw_only=True)
class PoseGraphResult(Result):
    poses: Any = field(repr=False)
    _group: Parameters = field(repr=False)

    def residuals(self) -> Any:
        """Each edge's error, before its information and the loss: [edges, 3 or 6]."""
        with self._reopened([self._group]) as model:
            return model.residuals().data

    def covariance(self, pairs: Any = None) -> Any:
        """A block for each index or pair of indices in `pairs`, or else for each pose.

        In space its coordinates are a translation and a rotation vector, in the body's frame.
        """
        return self._covariance([self._group], pairs, (0, 0))


def _upper_triangles(information: Any, place: Array, rows: int) -> Array:
    """The weights as the library takes them, from any of the shapes that users have."""
    count, upper = place.shape[0], np.triu_indices(rows)
    packed = (count, len(upper[0]))
    given = as_rows("information", information, (count, rows, rows), packed, (rows, rows))
    matrices = place.beside(given.data)
    if given.shape == packed:
        return as_array(matrices)
    with place.selected():
        flat = matrices.reshape(-1, rows * rows)
        above, below, row_diagonal, column_diagonal = (
            flat[:, place.upload(upper[i] * rows + upper[j])]
            for i, j in [(0, 1), (1, 0), (0, 0), (1, 1)]
        )
        # As for a matrix that is factored, half the digits must agree at a unit diagonal.
        size = abs(row_diagonal * column_diagonal) * epsilon_of(information)
        if ((above - below) ** 2 > size).any():
            raise ValueError(
                f"an information matrix is not symmetric: give it whole, or as the {packed[1]} "
                "numbers of its upper triangle"
            )
        weights = place.zeros(packed)
        # A NaN in either triangle goes on, for the library to name.
        weights[...] = (above + below) / 2
    return as_array(weights)


def _with_anchors(constant: Flags, edges: Any) -> Flags:
    """Holds the first pose of each connected part that has no constant one."""
    edges = on_host(edges)
    if ((edges < 0) | (edges >= len(constant))).any():
        return constant  # The library refuses it, and names the edge.
    roots = find_parts(len(constant), edges[:, 0], edges[:, 1])
    anchors: Flags = roots == np.arange(len(constant))
    anchors[roots[constant]] = False
    return constant | anchors


def optimize_pose_graph(
    poses: Any,
    edges: Any,
    measurements: Any,
    information: Any = None,
    *,
    constant_poses: Any = None,
    start: Literal["auto", "given", "chordal"] = "auto",
    loss: str | None = None,
    loss_scale: float = 1.0,
    max_iterations: int = 100,
    max_seconds: float | None = None,
    tolerance: float = 1e-6,
    method: str = "auto",
    progress: ShowProgress = False,
    context: Context | None = None,
) -> PoseGraphResult:
    """Finds the poses that best fit measurements of one pose from another.

    A pose takes the body to the world, and is x, y, angle, or x, y, z and a quaternion x, y, z, w.
    `edges` is [edges, 2], and each measurement is the second pose in the frame of the first.
    `information` has a matrix for each edge, or its upper triangle row by row, or one for all.
    In each connected part with none of `constant_poses`, the first pose stays where it is.
    """
    options = solve_options(max_iterations, max_seconds, tolerance, method)
    values = as_rows("poses", poses, (None, 3), (None, 7))
    is_planar = values.shape[1] == 3
    rows = 3 if is_planar else 6
    measured = as_rows("measurements", measurements, (None, values.shape[1]))
    ends = as_indices("edges", edges, HOST, (measured.shape[0], 2))
    constant = as_flags("constant_poses", constant_poses, values.shape[0])
    residuals = Residuals(
        name="edges",
        kind=c.relative_pose_2d() if is_planar else c.relative_pose_3d(),
        rows=rows,
        indices=[measured.upload(end.copy()) for end in ends.T],
        measurements=measured,
        weighting=c.NO_WEIGHTS if information is None else c.INFORMATION_WEIGHTS,
        weights=None if information is None else _upper_triangles(information, measured, rows),
        loss=loss_named(loss),
        loss_scale=loss_scale,
    )
    links = ends[on_host(residuals.has_weight())] if residuals.weights else ends
    held = _with_anchors(constant, links)
    group = Parameters("poses", values, "se2" if is_planar else "se3", rows, held)
    context = context_for(context, measured.device if values.device is None else values.device)
    with open_model(context, [group], residuals) as model:
        model.set_start(start)
        outcome = model.solve(options, progress)
        # A pose that nothing measures was held too, but its covariance is not zero.
        constant[links[held[links]]] = True
        group = replace(group, values=model.values()[0], constant=constant)
        indefinite = model.indefinite_weights()
    if indefinite:
        warn_of_rank(
            f"{indefinite} information matrices are not positive definite: "
            "their negative eigenvalues count as zero"
        )
    return PoseGraphResult(
        poses=group.values.data, _group=group, _context=context, _residuals=residuals, **outcome
    )
