"""Bundles and pose graphs, for the arrays of every library."""

import unittest
from typing import Any

import numpy as np
import sample_problems
from numpy.testing import assert_allclose, assert_array_equal

import vesta


class Cases(unittest.TestCase):
    """Import the module and not this class, which unittest would then run."""

    def array(self, a: Any) -> Any:
        raise NotImplementedError

    def to_numpy(self, x: Any) -> Any:
        raise NotImplementedError

    def adjust(self, scene: dict[str, Any], **options: Any) -> tuple[Any, dict[str, Any]]:
        """Returns the result, and the scene with its arrays."""
        given = {name: self.array(value.copy()) for name, value in scene.items()}
        result = vesta.bundle_adjust(**given, **options)
        for name, value in scene.items():
            assert_array_equal(self.to_numpy(given[name]), value)
        names = "poses", "intrinsics", "points"
        return result, scene | {name: self.to_numpy(getattr(result, name)) for name in names}

    def test_a_bundle_finds_its_cameras_and_keeps_its_gauge(self) -> None:
        for origin in (0, np.array([5e5, 5e6, 100])):
            scene = sample_problems.bundle(origin=origin)
            result, solved = self.adjust(scene)
            self.assertTrue(result.success)
            assert_allclose(sample_problems.project(solved), scene["pixels"], atol=1e-5)
            truth = [[500, 320, 240, 0.05], [700, 300, 200, -0.02]]
            assert_allclose(solved["intrinsics"], truth, rtol=1e-5)
            self.check_gauge(scene["poses"], solved["poses"])

    def test_a_free_gauge_gives_the_same_cost_elsewhere(self) -> None:
        scene = sample_problems.bundle(noise=0.5)
        kept, free = (self.adjust(scene, keep_gauge=keeps)[1] for keeps in (True, False))
        assert_allclose(sample_problems.project(free), sample_problems.project(kept), atol=1e-9)
        self.assertGreater(abs(free["poses"][0] - scene["poses"][0]).max(), 1e-4)

    def check_gauge(self, before: Any, after: Any) -> None:
        assert_allclose(after[0], before[0], rtol=1e-15)
        old, new = (
            np.linalg.norm(c - c[0], axis=1) for c in map(sample_problems.centres, (before, after))
        )
        ruler = old.argsort()[3]
        self.assertAlmostEqual(old[ruler], new[ruler], 7)

    def test_distant_parts_of_a_bundle_each_keep_their_gauge(self) -> None:
        scene = sample_problems.side_by_side(
            sample_problems.bundle(), sample_problems.bundle(origin=1e4)
        )
        _, solved = self.adjust(scene)
        assert_allclose(sample_problems.project(solved), scene["pixels"], atol=1e-5)
        self.check_gauge(scene["poses"][:5], solved["poses"][:5])
        self.check_gauge(scene["poses"][5:], solved["poses"][5:])

    def test_a_small_part_keeps_its_first_pose_beside_a_large_one(self) -> None:
        scene = sample_problems.side_by_side(
            sample_problems.bundle(), sample_problems.bundle(points=500)
        )
        _, solved = self.adjust(scene)
        self.check_gauge(scene["poses"][:5], solved["poses"][:5])
        self.check_gauge(scene["poses"][5:], solved["poses"][5:])

    def test_the_anchor_does_not_depend_on_the_order_of_the_observations(self) -> None:
        scene = sample_problems.bundle(points=200)
        names = "image_index", "point_index", "pixels"
        # A tenth of the mean is 16.3 observations.
        for count, anchor in ((16, 1), (17, 0)):
            seen = np.flatnonzero((scene["image_index"] > 0) | (scene["point_index"] < count))
            for seed in range(3):
                order = np.random.default_rng(seed).permutation(seen)
                _, solved = self.adjust(scene | {name: scene[name][order] for name in names})
                kept = abs(solved["poses"] - scene["poses"]).max(1) < 1e-12
                assert_array_equal(np.flatnonzero(kept), [anchor])

    def test_what_a_bundle_does_not_observe_stays(self) -> None:
        scene = sample_problems.bundle(images=6, noise=0.5)
        seen = (scene["image_index"] != 0) & (scene["point_index"] != 7)
        scene |= {name: scene[name][seen] for name in ("image_index", "point_index", "pixels")}
        result, solved = self.adjust(scene)
        assert_array_equal(solved["points"][7], scene["points"][7])
        assert_allclose(solved["poses"][:2], scene["poses"][:2], rtol=1e-15)
        residuals = sample_problems.project(solved) - scene["pixels"]
        assert_allclose(self.to_numpy(result.residuals()), residuals, atol=1e-9)
        self.assertAlmostEqual(result.cost, (residuals**2).sum() / 2)

    def test_an_image_that_costs_nothing_holds_no_gauge(self) -> None:
        scene = sample_problems.bundle(images=6, noise=0.5)
        seen = scene["image_index"] != 0
        removed = {name: scene[name][seen] for name in ("image_index", "point_index", "pixels")}
        behind = scene["poses"].copy()
        behind[0, 6] -= 20
        covariances = []
        for change in (removed, {"weights": 1.0 * seen}, {"poses": behind}):
            with self.assertWarns(vesta.RankDeficientWarning):
                covariances.append(self.to_numpy(self.adjust(scene | change)[0].covariance()))
        assert_allclose(covariances[1:], covariances[:1] * 2, atol=1e-9)

    def test_a_bundle_takes_constants_weights_and_a_loss(self) -> None:
        scene = sample_problems.bundle(noise=0.5)
        scene["weights"] = np.linspace(0, 2, 100)
        mask = np.arange(20) < 2
        result, solved = self.adjust(
            scene,
            constant_poses=[3],
            constant_points=self.array(mask),
            refine="principal-point",
            loss="cauchy",
            loss_scale=2,
        )
        assert_allclose(solved["poses"][3], scene["poses"][3], rtol=1e-15)
        assert_array_equal((solved["points"] == scene["points"]).all(1), mask)
        assert_array_equal(solved["intrinsics"] == scene["intrinsics"], [[1, 0, 0, 1]] * 2)
        squares = scene["weights"] ** 2 * (
            (sample_problems.project(solved) - scene["pixels"]) ** 2
        ).sum(1)
        self.assertAlmostEqual(result.cost, 2 * np.log1p(squares / 4).sum())

    def test_a_bundles_covariance_is_the_inverse_of_its_normal_equations(self) -> None:
        result, solved = self.adjust(sample_problems.bundle(points=8, noise=0.1), refine="none")
        poses = self.to_numpy(result.covariance())
        held = np.concatenate([poses.diagonal(0, 1, 2).ravel() == 0, np.zeros(24, bool)])
        self.assertEqual((held[:6].sum(), held.sum()), (6, 7))

        def moved(step: Any) -> Any:
            poses = sample_problems.moved_cameras(solved["poses"], step[:30].reshape(5, 6))
            points = solved["points"] + step[30:].reshape(8, 3)
            return sample_problems.project(solved | {"poses": poses, "points": points}).ravel()

        j = np.transpose([(moved(h) - moved(-h)) / 2e-5 for h in 1e-5 * np.eye(54)[~held]])
        inverse = np.zeros((54, 54))
        inverse[np.ix_(~held, ~held)] = np.linalg.inv(j.T @ j)
        assert_allclose(poses[2], inverse[12:18, 12:18], atol=1e-10)
        mixed = result.covariance([(1, 0)], of=("poses", "points"))
        assert_allclose(self.to_numpy(mixed), [inverse[6:12, 30:33]], atol=1e-10)

    def test_a_bundles_indices_are_checked(self) -> None:
        for name in ("image_index", "point_index", "camera_index"):
            for index in (-1, 99, 2**32):
                scene = sample_problems.bundle()
                scene[name][2] = index
                with self.assertRaisesRegex(ValueError, "pixels|camera_index"):
                    self.adjust(scene)
            with self.assertRaisesRegex(TypeError, f"{name} must hold integers"):
                self.adjust(scene | {name: scene[name] / 2})

    def test_a_pose_graph_closes_its_loop_from_any_start(self) -> None:
        for dimension, rows in [(2, 3), (3, 6)]:
            truth, edges, measured = sample_problems.loop(dimension)
            information = np.tile(np.eye(rows) + 0.1, (8, 1, 1))
            given = np.tile(truth[0], (8, 1)), edges, measured, information
            result = vesta.optimize_pose_graph(*map(self.array, given))
            self.assertTrue(result.success)
            poses = self.to_numpy(result.poses)
            assert_allclose(poses[:, :dimension], truth[:, :dimension], atol=1e-9)
            assert_allclose(self.to_numpy(result.residuals()), np.zeros((8, rows)), atol=1e-9)

    def test_an_edge_without_information_connects_nothing(self) -> None:
        poses, edges, measured = sample_problems.loop(2)
        information = (edges != 0).all(1)[:, None, None] * np.eye(3)
        with self.assertWarnsRegex(vesta.RankDeficientWarning, "2 information matrices"):
            result = vesta.optimize_pose_graph(
                *map(self.array, (poses, edges, measured, information))
            )
        with self.assertWarnsRegex(vesta.RankDeficientWarning, "undetermined"):
            blocks = self.to_numpy(result.covariance([0, 1, 2]))
        assert_allclose(blocks, np.multiply.outer([np.nan, 0, 1], np.eye(3)), atol=1e-9)

    def test_information_comes_whole_as_a_triangle_or_once_for_all(self) -> None:
        w, error = np.array([[4.0, 1, 0], [1, 3, 2], [0, 2, 5]]), np.array([0.1, 0.2, 0.3])
        given = np.array([0 * error, error]), np.array([[0, 1]]), np.zeros((1, 3))
        poses, edges, zero = map(self.array, given)
        for information in (w, w[None], w[np.triu_indices(3)][None]):
            result = vesta.optimize_pose_graph(poses, edges, zero, self.array(information))
            self.assertAlmostEqual(result.initial_cost, error @ w @ error / 2)
            assert_allclose(
                self.to_numpy(result.covariance()), [0 * w, np.linalg.inv(w)], atol=1e-9
            )
        with self.assertRaisesRegex(ValueError, "not symmetric"):
            vesta.optimize_pose_graph(poses, edges, zero, self.array(np.triu(w)))
