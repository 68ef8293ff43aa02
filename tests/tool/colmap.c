/* `vesta optimize FOLDER`, on a scene whose least cost is zero. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"
#include "formats/colmap/reconstruction.h"
#include "process.h"

SCRATCH_SUITE(colmap);

enum {
    FRAMES = 4,
    IMAGES = 2 * FRAMES,
    POINTS = 20
};

/* The true rig has a second camera half a unit to the side. Nothing is turned, so the focal lengths
 * must be held. */
static const double FOCAL = 500, BASELINE = 0.5, DISTORTION = 0.05;

static void write_keypoints(FILE *file, const double shift[3], double distortion,
                            const double *points)
{
    for (long p = 0; p < POINTS; p++) {
        const double *point = points + 3 * p, depth = point[2] + shift[2];
        const double x = (point[0] + shift[0]) / depth, y = (point[1] + shift[1]) / depth;
        const double scale = FOCAL * (1 + distortion * (x * x + y * y));
        fprintf(file, "%.17g %.17g %ld ", 320 + scale * x, 240 + scale * y, p);
    }
}

/* The poses, the points and the distortion are disturbed, and so is the baseline if asked. */
static void write_scene(double baseline)
{
    unsigned short seed[3] = {1, 2, 3};
    double points[3 * POINTS];
    for (int i = 0; i < 3 * POINTS; i++)
        points[i] = 2 * erand48(seed) + (i % 3 == 2 ? 3 : -1);
    mkdir("in", S_IRWXU);
    write_file("in/cameras.txt", "1 SIMPLE_PINHOLE 640 480 500 320 240\n"
                                 "2 SIMPLE_RADIAL 640 480 500 320 240 0\n");
    write_file("in/rigs.txt", formatted("1 2 CAMERA 1 CAMERA 2 1 1 0 0 0 %g 0 0\n", baseline));
    FILE *frames = fopen("in/frames.txt", "w"), *images = fopen("in/images.txt", "w");
    for (int f = 0; f < FRAMES; f++) {
        double shift[3] = {0.4 * f - 1, 0.5 * (f % 2), 0.1 * f * f};
        fprintf(frames, "%d 1 1 %g 0 0 %g %g %g 2 CAMERA 1 %d CAMERA 2 %d\n", f, 0.003 * f,
                1.05 * shift[0], shift[1], shift[2], 2 * f, 2 * f + 1);
        for (int camera = 0; camera < 2; camera++) {
            fprintf(images, "%d 1 0 0 0 0 0 0 %d name\n", 2 * f + camera, camera + 1);
            shift[0] += camera * BASELINE;
            write_keypoints(images, shift, camera * DISTORTION, points);
            fprintf(images, "1 1 -1 2 2 -1\n");
        }
    }
    FILE *tracks = fopen("in/points3D.txt", "w");
    for (long p = 0; p < POINTS; p++) {
        fprintf(tracks, "%ld %.1f %.1f %.1f 0 0 0 9", p, points[3 * p], points[3 * p + 1],
                points[3 * p + 2]);
        for (int image = 0; image < IMAGES; image++)
            fprintf(tracks, " %d %ld", image, p);
        fprintf(tracks, "\n");
    }
    cr_assert(fclose(frames) == 0 && fclose(images) == 0 && fclose(tracks) == 0);
}

static void append_points(const char *lines)
{
    write_file("in/points3D.txt", formatted("%s%s", read_file("in/points3D.txt", NULL), lines));
}

static colmap_reconstruction solve_exactly(const char *options)
{
    const outcome run = run_json(0, formatted("optimize in -o in %s", options));
    expect_common_fields(run.report);
    cr_expect(number_in(run.report, "initial_cost") > 1e3);
    cr_expect(number_in(run.report, "final_cost") < 1e-10);
    colmap_reconstruction scene;
    ASSERT_OK(colmap_read("in", &scene));
    for (int64_t p = 0; p < scene.points.count; p++)
        cr_expect(scene.points.at[p].error < 1e-5);
    EXPECT_CLOSE(scene.cameras.at[1].parameters[3], DISTORTION, 1e-6);
    cr_expect(scene.cameras.at[1].parameters[1] == 320 && scene.frames.at[0].pose[4] == -1.05);
    return scene;
}

Test(colmap, a_rig_is_refined_with_the_frames)
{
    write_scene(BASELINE / 2);
    colmap_reconstruction scene = solve_exactly("--refine extra,rigs");
    const double path = scene.frames.at[3].pose[4] - scene.frames.at[0].pose[4];
    EXPECT_CLOSE(scene.sensors.at[1].pose[4] / path, BASELINE / 1.2, 1e-6);
    colmap_release(&scene);
}

Test(colmap, a_rig_that_is_held_gives_the_scale)
{
    write_scene(BASELINE);
    colmap_reconstruction scene = solve_exactly("--refine extra");
    cr_expect(scene.sensors.at[1].pose[4] == BASELINE);
    EXPECT_CLOSE(scene.frames.at[3].pose[4] - scene.frames.at[0].pose[4], 1.2, 1e-6);
    colmap_release(&scene);
}

Test(colmap, points_with_one_observation_or_none_do_no_harm)
{
    write_scene(BASELINE);
    append_points("100 1 2 3 0 0 0 9\n101 -1 -2 4 0 0 0 9 2 20\n");
    colmap_reconstruction scene = solve_exactly("--refine extra,rigs");
    cr_assert(scene.points.count == POINTS + 2);
    cr_expect(scene.points.at[POINTS].position[2] == 3);
    colmap_release(&scene);
}

Test(colmap, observations_behind_a_camera_are_dropped)
{
    write_scene(BASELINE);
    /* Frames 0 and 1 have these points behind them, and frames 2 and 3 in front. */
    append_points("100 0 0 -0.2 0 0 0 9 0 20 4 20 6 20\n101 0 0 -0.2 0 0 0 9 0 21 2 21 6 21\n");
    const outcome run = run_json(0, "optimize in -o out --iterations 0");
    EXPECT_CONTAINS(run.errors, "4 observations and 1 point");
    colmap_reconstruction scene;
    ASSERT_OK(colmap_read("out", &scene));
    cr_assert(scene.points.count == POINTS + 1 && scene.points.at[POINTS].id == 100);
    cr_expect(colmap_length(scene.points.at[POINTS].track) == 2);
    cr_expect(scene.keypoints.count == (int64_t)IMAGES * (POINTS + 2));
    colmap_release(&scene);
}

Test(colmap, observations_that_end_without_a_pixel_are_reported)
{
    write_scene(BASELINE);
    cr_expect(!strstr(run_json(0, "optimize in --iterations 0").errors, "warning"));
    /* Such a lens gives no pixel to a point that is far from its axis. */
    write_file("in/cameras.txt", "1 SIMPLE_PINHOLE 640 480 500 320 240\n"
                                 "2 SIMPLE_DIVISION 640 480 500 320 240 0.01\n");
    append_points("100 100 0 1 0 0 0 9 1 20 3 20\n");
    EXPECT_CONTAINS(run_json(0, "optimize in --iterations 0").errors, "cost leaves out 2 obs");
}

Test(colmap, a_scene_that_is_wholly_behind_its_cameras_is_refused)
{
    write_scene(BASELINE);
    write_file("in/frames.txt", replaced(read_file("in/frames.txt", NULL), " 1 1 0", " 1 0 1"));
    EXPECT_CONTAINS(run_json(2, "optimize in -o out").errors, "look along +z");
    cr_expect(access("out", F_OK) != 0);
}

Test(colmap, an_error_that_overflows_is_named_by_its_ids)
{
    write_scene(BASELINE);
    append_points("100 1e200 0 3 0 0 0 9 4 20 6 21\n");
    EXPECT_CONTAINS(run_json(1, "optimize in -o out").errors,
                    "in/points3D.txt: the reprojection error of point 100 in image 4 (keypoint 20");
    cr_expect(access("out", F_OK) != 0);
}

Test(colmap, what_does_not_apply_is_refused)
{
    write_scene(BASELINE);
    write_file("graph.g2o", "EDGE_SE2 0 1 1 0 0 1 0 0 1 0 1\n");
    write_file("bal.txt", "1 1 1\n0 0 1 1\n0 0 0 0 0 0 1 0 0\n0 0 -1\n");
    static const char *const cases[][2] = {
        {"in --init file", "--init"},          {"bal.txt --init auto", "--init"},
        {"bal.txt --refine none", "--refine"}, {"graph.g2o --refine focal", "--refine"},
        {"in/cameras.txt", "name its folder"}, {"on -o in", "on: No such file"},
        {". -o out", "such as ./in"}};
    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT_CONTAINS(run_json(2, formatted("optimize %s", cases[i][0])).errors, cases[i][1]);
    EXPECT_CONTAINS(run_json(3, "optimize in -o bal.txt").errors, "Not a directory");
    write_file("in/images.txt", "");
    write_file("in/points3D.txt", "");
    EXPECT_CONTAINS(run_json(2, "optimize in -o out").errors, "no observation");
    cr_expect(access("out", F_OK) != 0);
}
