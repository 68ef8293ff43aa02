"""`vesta optimize FOLDER` against COLMAP's own reader, writer and bundle adjustment."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from oracle import pycolmap
from scenes import Reconstruction, adjusted, adjuster, cost, disturb, generate

SAME_COST = 1.001
MODELS = [name for name in pycolmap.CameraModelId.__members__ if name != "INVALID"]
UTM = pycolmap.Sim3d(10.0, pycolmap.Rotation3d(), [512345.0, 5412345.0, 300.0])


def identity_of(scene: Reconstruction) -> list[Any]:
    """All that a bundle adjustment must leave as it is."""
    keypoints = {i: [(*p.xy, p.point3D_id) for p in im.points2D] for i, im in scene.images.items()}
    return [
        {i: (c.model, c.width, c.height) for i, c in scene.cameras.items()},
        {i: (rig.ref_sensor_id, rig.sensor_ids()) for i, rig in scene.rigs.items()},
        {i: (frame.rig_id, frame.data_ids) for i, frame in scene.frames.items()},
        {i: (image.name, image.camera_id, image.frame_id) for i, image in scene.images.items()},
        keypoints,
        {i: (*point.color, point.track.elements) for i, point in scene.points3D.items()},
    ]


def errors_of(scene: Reconstruction) -> list[float]:
    return [scene.points3D[i].error for i in sorted(scene.points3D)]


def unmoved_frames(before: Reconstruction, after: Reconstruction) -> list[int]:
    return sorted(
        i
        for i, frame in before.frames.items()
        if np.array_equal(
            frame.rig_from_world.translation, after.frames[i].rig_from_world.translation
        )
    )


def distances_from_first(scene: Reconstruction) -> Any:
    centres = np.array([scene.images[i].projection_center() for i in sorted(scene.images)])
    return np.linalg.norm(centres[1:] - centres[0], axis=1)


def sensor_poses(scene: Reconstruction) -> list[Any]:
    rigs = [scene.rigs[i] for i in sorted(scene.rigs)]
    return [pose.matrix() for rig in rigs for pose in rig.non_ref_sensors.values()]


@unittest.skipUnless("VESTA_TOOL" in os.environ, "the tool is not built")
class Adjustment(unittest.TestCase):
    def solve(
        self, scene: Reconstruction, *options: str, text: bool = False, rigs: bool = True
    ) -> Reconstruction:
        """Through files that pycolmap writes and reads. The report is left in `self.report`."""
        with tempfile.TemporaryDirectory() as scratch:
            given, solved = Path(scratch, "given"), Path(scratch, "solved")
            given.mkdir()
            (scene.write_text if text else scene.write_binary)(given)
            for path in [] if rigs else [*given.glob("rigs.*"), *given.glob("frames.*")]:
                path.unlink()
            command = [
                os.environ["VESTA_TOOL"],
                "optimize",
                str(given),
                "-o",
                str(solved),
                "--json",
            ]
            command += ["--backend", os.environ.get("VESTA_TEST_BACKEND", "cpu"), *options]
            run = subprocess.run(command, capture_output=True, text=True)
            self.assertEqual(run.returncode, 0, run.stderr)
            self.report = json.loads(run.stdout)
            self.assertEqual(sorted(os.listdir(solved)), sorted(os.listdir(given)))
            result = pycolmap.Reconstruction(solved)
            if rigs:
                self.check_images_alone(result, solved)
        written = errors_of(result)
        result.update_point_3d_errors()
        assert_allclose(written, errors_of(result), atol=1e-5)
        return result

    def check_images_alone(self, result: Reconstruction, folder: Path) -> None:
        """COLMAP takes the poses from the frames, but many other programs from the images."""
        for path in [*folder.glob("rigs.*"), *folder.glob("frames.*")]:
            path.unlink()
        for i, image in pycolmap.Reconstruction(folder).images.items():
            wanted = result.images[i].cam_from_world().matrix()
            assert_allclose(image.cam_from_world().matrix(), wanted, atol=1e-7)

    def check(self, scene: Reconstruction, **form: bool) -> Reconstruction:
        result = self.solve(scene, **form)
        assert_allclose(self.report["initial_cost"], cost(scene), rtol=1e-7)
        assert_allclose(self.report["final_cost"], cost(result), rtol=1e-7)
        self.assertLessEqual(cost(result), SAME_COST * cost(adjusted(scene)))
        return result

    def test_every_camera_model_as_a_reference_and_as_another_sensor(self) -> None:
        for i, model in enumerate(MODELS):
            with self.subTest(model):
                scene = generate([[model, model]])
                self.assertEqual(
                    identity_of(self.check(scene, text=i % 2 == 0)), identity_of(scene)
                )

    def test_several_rigs_and_models_in_one_problem(self) -> None:
        scene = generate(
            [["OPENCV", "IMU", "FISHEYE"], ["RADIAL"], ["PINHOLE", "OPENCV"]], frames=9
        )
        for text in (False, True):
            self.assertEqual(identity_of(self.check(scene, text=text)), identity_of(scene))

    def test_models_without_rigs_and_frames(self) -> None:
        for text in (False, True):
            self.check(generate([["SIMPLE_RADIAL"], ["OPENCV"]]), text=text, rigs=False)

    def test_map_coordinates_reach_the_cost_of_local_ones(self) -> None:
        for rig in (["OPENCV"], ["OPENCV", "RADIAL_FISHEYE"]):
            scene = generate([rig])
            local = cost(adjusted(scene))
            self.solve(scene)
            steps = self.report["iterations"]
            scene.transform(UTM)
            self.assertLessEqual(cost(self.check(scene, text=True)), SAME_COST * local)
            self.assertLessEqual(self.report["iterations"], steps + 2)

    def test_refine_moves_what_it_names_and_nothing_else(self) -> None:
        scene = generate([["OPENCV", "SIMPLE_RADIAL"]])
        for words in ("none", "focal", "principal-point", "extra,rigs", None):
            named = words or "focal,extra,rigs"
            result = self.solve(scene, *(["--refine", words] if words else []))
            for i, camera in scene.cameras.items():
                wanted = camera.focal_length_idxs() * ("focal" in named)
                wanted += camera.principal_point_idxs() * ("principal-point" in named)
                wanted += camera.extra_params_idxs() * ("extra" in named)
                assert_array_equal(
                    np.flatnonzero(camera.params != result.cameras[i].params), wanted
                )
            moved = not np.allclose(sensor_poses(scene), sensor_poses(result), rtol=0, atol=1e-14)
            self.assertEqual(moved, "rigs" in named)
            peer = adjusted(
                scene,
                refine_focal_length="focal" in named,
                refine_principal_point="principal-point" in named,
                refine_extra_params="extra" in named,
                refine_sensor_from_rig="rigs" in named,
            )
            self.assertLessEqual(cost(result), SAME_COST * cost(peer), named)

    def test_the_gauge_holds_a_frame_of_each_island_and_costs_nothing(self) -> None:
        rigs = [["PINHOLE"], ["PINHOLE", "PINHOLE"], ["IMU", "PINHOLE"], ["IMU", "FOV", "PINHOLE"]]
        for rig in rigs:
            for refine_rigs in (False, True):
                with self.subTest(rig=rig, refine_rigs=refine_rigs):
                    scene = generate([rig], islands=2)
                    result = self.solve(scene, "--refine", "focal,extra" + ",rigs" * refine_rigs)
                    self.assertEqual(unmoved_frames(scene, result), sorted(scene.frames)[::6])
                    assert_allclose(self.report["final_cost"], cost(result), rtol=1e-9)
                    if rig[0] == "IMU":
                        assert_allclose(sensor_poses(result), sensor_poses(scene), atol=1e-14)
                    free = pycolmap.BundleAdjustmentOptions(refine_sensor_from_rig=refine_rigs)
                    adjuster(scene, free).solve()
                    self.assertLessEqual(cost(result), (1 + 1e-5) * cost(scene))

    def test_the_scale_is_not_that_of_an_image_far_astray(self) -> None:
        for rig in (["PINHOLE"], ["PINHOLE", "PINHOLE"], ["IMU", "PINHOLE"]):
            scene = generate([rig], frames=9)
            least = cost(adjusted(scene))
            scene.frames[max(scene.frames)].rig_from_world.translation[2] += 6
            result = self.solve(scene)
            assert_allclose(cost(result), least, rtol=1e-6)
            before, after = distances_from_first(scene), distances_from_first(result)
            self.assertLess(after[-1], 0.8 * before[-1])
            quartile = np.argsort(before)[3 * (len(before) - 1) // 4]
            assert_allclose(after[quartile], before[quartile], rtol=1e-12)

    def test_no_iterations_change_no_pose_or_point(self) -> None:
        scene = generate([["PINHOLE", "PINHOLE"]])
        result = self.solve(scene, "--iterations", "0")
        self.assertEqual(unmoved_frames(scene, result), sorted(scene.frames))
        for i, point in scene.points3D.items():
            assert_array_equal(result.points3D[i].xyz, point.xyz)

    def test_a_rig_that_stands_still(self) -> None:
        self.check(generate([["PINHOLE"] * 4], frames=1))

    def test_observations_behind_a_camera_go_as_in_colmap(self) -> None:
        scene = generate([["PINHOLE"], ["DIVISION"], ["EQUIRECTANGULAR"]])
        for i in sorted(scene.points3D)[::3]:
            scene.points3D[i].xyz *= 9
        peer = pycolmap.Reconstruction(scene)
        options = pycolmap.BundleAdjustmentOptions(print_summary=False)
        options.ceres.solver_options.max_num_iterations = 0
        pycolmap.bundle_adjustment(peer, options)
        self.assertLess(peer.num_points3D(), scene.num_points3D())
        result = self.solve(scene, "--iterations", "0")
        self.assertEqual(identity_of(result), identity_of(peer))
        assert_allclose(self.report["initial_cost"], cost(peer), rtol=1e-9)

    def test_losses_are_colmaps(self) -> None:
        scene = generate([["RADIAL", "PINHOLE"]])
        for name in ("huber", "cauchy", "soft-l1"):
            kind = pycolmap.LossFunctionType(name.upper().replace("-", "_"))
            loss = {"loss_function_type": kind, "loss_function_scale": 2.0}
            result = self.solve(scene, "--loss", name, "--loss-scale", "2")
            assert_allclose(self.report["initial_cost"], cost(scene, **loss), rtol=1e-9)
            peer = adjusted(scene, ceres=loss)
            self.assertLessEqual(cost(result, **loss), SAME_COST * cost(peer, **loss))

    @unittest.skipUnless("VESTA_TEST_DATA" in os.environ, "VESTA_TEST_DATA is not set")
    def test_public_reconstructions(self) -> None:
        for name in ("crane_mast", "lund_door"):
            with self.subTest(name):
                folder = Path(os.environ["VESTA_TEST_DATA"], "colmap", name)
                self.check(disturb(pycolmap.Reconstruction(folder), 0.002))
