"""What does not depend on the kind of array in a bundle or a pose graph."""

import io
import signal
import sys
import threading
import unittest
from contextlib import redirect_stdout
from types import FrameType
from typing import Any

import numpy as np
import sample_problems
from numpy.testing import assert_allclose, assert_array_equal

import vesta


def adjust(scene: dict[str, Any]) -> vesta.BundleResult:
    return vesta.bundle_adjust(**scene)


class Bundles(unittest.TestCase):
    def test_one_camera_or_one_for_each_image_needs_no_index(self) -> None:
        scene = sample_problems.bundle(noise=0.5)
        for index in (np.zeros(5, int), np.arange(5)):
            rows = np.tile(scene["intrinsics"][0], (index.max() + 1, 1))
            named = adjust(scene | {"intrinsics": rows, "camera_index": index})
            implied = adjust(scene | {"intrinsics": rows.squeeze(), "camera_index": None})
            assert_array_equal(implied.intrinsics, named.intrinsics.squeeze())
        with self.assertRaisesRegex(ValueError, "camera_index"):
            adjust(scene | {"camera_index": None})

    def test_lists_other_types_and_other_layouts_give_the_same(self) -> None:
        scene = sample_problems.bundle(noise=0.5)
        expected = adjust(scene).points
        narrow = {name: a.astype(np.uint8) for name, a in scene.items() if "index" in name}
        lists = {name: a.tolist() for name, a in scene.items()}
        strided = {name: np.asfortranarray(a.repeat(2, 0))[::2] for name, a in scene.items()}
        for given in (scene | narrow, lists, strided):
            assert_array_equal(vesta.bundle_adjust(**given).points, expected)

    def test_an_image_that_sees_little_is_no_anchor(self) -> None:
        scene = sample_problems.bundle(images=6, points=60, noise=0.5)
        seen = (scene["image_index"] != 0) | (scene["point_index"] < 4)
        scene |= {name: scene[name][seen] for name in ("image_index", "point_index", "pixels")}
        assert_allclose(adjust(scene).poses[1], scene["poses"][1], rtol=1e-15)

    def test_points_behind_their_cameras_are_noticed(self) -> None:
        scene = sample_problems.bundle()
        scene["poses"][4, 6] -= 20
        residuals = adjust(scene).residuals()
        assert_array_equal(np.isnan(residuals).all(1), scene["image_index"] == 4)
        scene["poses"][:, 6] -= 20
        with self.assertRaisesRegex(ValueError, "in front"):
            vesta.bundle_adjust(**scene)

    def test_a_point_that_one_image_sees_has_no_covariance(self) -> None:
        scene = sample_problems.bundle(noise=0.5)
        seen = (scene["image_index"] == 1) | (scene["point_index"] != 7)
        scene |= {name: scene[name][seen] for name in ("image_index", "point_index", "pixels")}
        with self.assertWarns(vesta.RankDeficientWarning) as caught:
            blocks = adjust(scene).covariance(of="points")
        self.assertEqual(caught.filename, __file__)
        assert_array_equal(np.isnan(blocks).any((1, 2)), np.arange(20) == 7)

    def test_a_covariance_notices_that_the_arrays_have_changed(self) -> None:
        scene = sample_problems.bundle(noise=0.5)
        result = vesta.bundle_adjust(**scene)
        scene["pixels"][3] += 5
        with self.assertRaisesRegex(ValueError, "changed"):
            result.covariance()

    def test_bad_arguments_are_named(self) -> None:
        scene = sample_problems.bundle()
        wrong: list[tuple[str, Any, str]] = [
            ("poses", scene["poses"][:, :6], r"poses has shape \(5, 6\), not \(n, 7\)"),
            ("points", scene["points"] * np.nan, "points"),
            ("pixels", scene["pixels"][1:], "image_index has shape"),
            ("camera_model", "OPENCV", "intrinsics of OPENCV"),
            ("camera_model", "radial", "SIMPLE_RADIAL"),
            ("refine", "focal,skew", "skew"),
            ("loss", "l2", "huber"),
            ("constant_poses", [5], "constant_poses"),
            ("constant_points", [True], "constant_points"),
            ("constant_poses", [1, 0, 0, 0, 1], "constant_poses looks like a mask"),
            ("pixels", scene["pixels"][:0], "pixels is empty"),
            ("refine", "focal, extra, skew", "'skew'"),
            ("max_iterations", 2**32, "max_iterations"),
        ]
        for name, value, message in wrong:
            with self.assertRaisesRegex((ValueError, vesta.NotFiniteError), message):
                adjust(scene | {name: value})


class PoseGraphs(unittest.TestCase):
    def test_each_part_keeps_its_first_pose_unless_it_has_a_constant_one(self) -> None:
        _, edges, measured = sample_problems.loop(2)
        poses = np.random.default_rng(0).uniform(-1, 1, (17, 3))
        graph = poses, np.vstack([2 * edges, 2 * edges + 1]), np.vstack([measured] * 2)
        for constant, kept in [(None, [0, 1, 16]), ([5], [0, 5, 16])]:
            result = vesta.optimize_pose_graph(*graph, constant_poses=constant)
            assert_array_equal(np.flatnonzero((result.poses == poses).all(1)), kept)
            self.assertLess(result.cost, 1e-20)
            self.assertTrue(np.isfinite(result.covariance([(2, 4), (3, 3)])).all())

    def test_negative_information_is_reported(self) -> None:
        with self.assertWarnsRegex(vesta.RankDeficientWarning, "8 information matrices"):
            vesta.optimize_pose_graph(*sample_problems.loop(2), -np.eye(3))

    def test_an_edge_to_no_pose_is_refused(self) -> None:
        poses, edges, measured = sample_problems.loop(3)
        with self.assertRaisesRegex(ValueError, "edges"):
            vesta.optimize_pose_graph(poses, edges + 1, measured)


class Progress(unittest.TestCase):
    scene = sample_problems.bundle(noise=0.5)

    def test_a_callback_sees_every_step_and_may_stop(self) -> None:
        steps: list[vesta.Progress] = []
        result = vesta.bundle_adjust(**self.scene, progress=steps.append)
        self.assertEqual([step.iteration for step in steps], list(range(result.iterations + 1)))
        assert_allclose([steps[0].cost, steps[-1].cost], [result.initial_cost, result.cost])
        result = vesta.bundle_adjust(**self.scene, progress=lambda step: step.iteration == 2)
        self.assertEqual((result.success, result.stop_reason), (False, "cancelled"))
        self.assertEqual(result.cost, steps[2].cost)

    def test_progress_can_be_printed(self) -> None:
        with redirect_stdout(io.StringIO()) as printed:
            result = vesta.bundle_adjust(**self.scene, max_iterations=2, progress=True)
        self.assertEqual((result.success, result.stop_reason), (False, "max-iterations"))
        self.assertIn(f"   2  {result.cost:.6e}", printed.getvalue().splitlines()[3])

    def test_a_callback_that_uses_its_own_context_is_refused_and_does_not_hang(self) -> None:
        with self.assertRaisesRegex(RuntimeError, "callback"):
            vesta.bundle_adjust(**self.scene, progress=lambda _: vesta.cholesky(np.eye(2)))
        self.assertTrue(vesta.bundle_adjust(**self.scene).success)

    def test_ctrl_c_within_the_library_ends_the_solve(self) -> None:
        """Without a switch interval, the other thread runs only once the library has the turn."""
        self.addCleanup(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        started, scene, steps = threading.Event(), sample_problems.bundle(20, 400, noise=0.5), []

        def interrupt(number: int, frame: FrameType | None) -> None:
            raise KeyboardInterrupt

        def press() -> None:
            started.wait()
            signal.raise_signal(signal.SIGINT)

        def note(step: vesta.Progress) -> None:
            steps.append(step)
            started.set()
            if step.iteration == 3:
                keyboard.join()  # On a busy machine it may not have run yet.

        signal.signal(signal.SIGINT, interrupt)
        sys.setswitchinterval(1000)
        keyboard = threading.Thread(target=press)
        keyboard.start()
        with self.assertRaises(KeyboardInterrupt):
            vesta.bundle_adjust(**scene, progress=note)
        self.assertLessEqual(len(steps), 4)
        self.assertIs(signal.getsignal(signal.SIGINT), interrupt)
