#include "plot/scene.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "formulas/models/poses.h"

enum {
    GRID = 2000, /* Marks lie on whole numbers up to this, which keeps the file small. */
    SIGHT_LENGTH = 50,
    FEW_POINTS = 300, /* Up to here they are drawn larger. */
    LINE_HEIGHT = 16,
    LABEL_BYTES = 96
};

static const struct {
    const char *style, *one, *several;
} LAYERS[SKETCH_LAYERS] = {{"points", "point", "points"},
                           {"closures", "loop closure", "loop closures"},
                           {"trajectory", "edge of the trajectory", "edges of the trajectory"},
                           {"cameras", "pose", "poses"},
                           {"cameras", "camera pose", "camera poses"}};

typedef struct spot {
    long x, y;
} spot;

/* Where the start of a mark lies, plus `reach` times its extent. False if that is off the grid. */
static bool locate(const view *seen, const sketch_mark *mark, double reach, spot *result)
{
    double share[2];
    for (int k = 0; k < 2; k++) {
        const double along = dot3(mark->start, seen->axes[k]) - seen->centre[k];
        share[k] = (along + reach * dot3(mark->extent, seen->axes[k])) / seen->width;
        if (!(fabs(share[k]) <= 0.5))
            return false;
    }
    *result = (spot){lround(GRID * (0.5 + share[0])), lround(GRID * (0.5 - share[1]))};
    return true;
}

/* One path, of each mark up to `reach` times its extent. With a reach of 0 it is one of dots. */
static void draw_marks(output *file, const sketch *scene, sketch_layer layer, const view *seen,
                       const char *style, double reach)
{
    svg_print(file, "<path class='%s' d='M0 0", style);
    spot pen = {0};
    for (int32_t i = 0; i < scene->layers[layer].kept; i++) {
        const sketch_mark *mark = &scene->layers[layer].marks[i];
        spot from, to;
        if (!locate(seen, mark, 0, &from) || !locate(seen, mark, reach, &to))
            continue;
        if (from.x != pen.x || from.y != pen.y)
            svg_print(file, "M%ld %ld", from.x, from.y);
        svg_print(file, "l%ld %ld", to.x - from.x, to.y - from.y);
        pen = to;
    }
    svg_print(file, "'/>\n");
}

static void draw_scale(output *file, svg_box box, const view *seen)
{
    const double length = svg_round_length(seen->width / 4);
    const double pixels = length / seen->width * box.width;
    const double right = box.left + box.width, y = box.top + box.height + LINE_HEIGHT;
    char label[LABEL_BYTES];
    (void)snprintf(label, sizeof label, "%g", length);
    svg_line(file, "scale", right - pixels, y - 4, pixels, 0);
    svg_text(file, right - pixels - 6, y, "note end", label);
}

static void draw_legend(output *file, svg_box box, const sketch *scene)
{
    double y = box.top + box.height;
    for (int layer = SKETCH_LAYERS - 1; layer >= 0; layer--) {
        const int64_t offered = scene->layers[layer].offered, kept = scene->layers[layer].kept;
        if (offered == 0)
            continue;
        char label[LABEL_BYTES], style[LABEL_BYTES];
        const int used =
            kept < offered ? snprintf(label, sizeof label, "%" PRId64 " of ", kept) : 0;
        (void)snprintf(label + used, sizeof label - (size_t)used, "%" PRId64 " %s", offered,
                       offered == 1 ? LAYERS[layer].one : LAYERS[layer].several);
        (void)snprintf(style, sizeof style, "%s key", LAYERS[layer].style);
        y += LINE_HEIGHT;
        svg_line(file, style, box.left + 2, y - 4, 10, 0);
        svg_text(file, box.left + 20, y, "note", label);
    }
}

void scene_draw(output *file, svg_box box, const sketch *scene, const view *seen)
{
    svg_print(file, "<rect class='grid' x='%g' y='%g' width='%g' height='%g'/>\n", box.left,
              box.top, box.width, box.height);
    svg_print(file, "<g transform='translate(%g %g) scale(%g)'>\n", box.left, box.top,
              box.width / GRID);
    const bool few = scene->layers[SKETCH_POINTS].kept <= FEW_POINTS;
    draw_marks(file, scene, SKETCH_POINTS, seen, few ? "points few" : "points", 0);
    for (sketch_layer layer = SKETCH_LOOP_CLOSURES; layer <= SKETCH_POSES; layer++)
        draw_marks(file, scene, layer, seen, LAYERS[layer].style, 1);
    draw_marks(file, scene, SKETCH_CAMERAS, seen, "sights", seen->width * SIGHT_LENGTH / GRID);
    draw_marks(file, scene, SKETCH_CAMERAS, seen, LAYERS[SKETCH_CAMERAS].style, 0);
    svg_print(file, "</g>\n");
    draw_scale(file, box, seen);
    draw_legend(file, box, scene);
}
