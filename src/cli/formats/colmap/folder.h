/* The folder of a COLMAP model: which of its files count, and how they are replaced together. */
#pragma once

#include <limits.h>

#include "formats/colmap/reconstruction.h"
#include "formats/output.h"

/* In the order of reading. Each file refers only to earlier ones, but for the images of frames. */
typedef enum colmap_file {
    COLMAP_CAMERAS,
    COLMAP_RIGS,
    COLMAP_FRAMES,
    COLMAP_IMAGES,
    COLMAP_POINTS,
    COLMAP_FILES
} colmap_file;

typedef struct colmap_path {
    char characters[PATH_MAX + 1]; /* A path that is cut to fit is too long for any call. */
} colmap_path;

bool colmap_is_folder(const char *path);

bool colmap_is_part_of_model(const char *path);

colmap_path colmap_path_of(const char *folder, colmap_file file, bool binary);

bool colmap_form_has(colmap_form form, colmap_file file);

/* As in COLMAP, a complete binary model hides one in text. */
VESTA_NODISCARD vesta_status colmap_find_form(const char *folder, colmap_form *form);

/* Finds out whether a model could be written to `folder`, and leaves everything as it was. */
VESTA_NODISCARD vesta_status colmap_check_output(const char *folder);

typedef void colmap_file_writer(output *to, colmap_file file, const colmap_reconstruction *model);

/*
 * Writes the model's files into a hidden folder, and then moves them into place. `folder` may
 * exist. Its files stay, except those that would change what COLMAP reads: rigs and frames that the
 * model lacks, and a binary model that would hide one in text. After a failure it is as it was.
 */
VESTA_NODISCARD vesta_status colmap_replace_files(const char *folder,
                                                  const colmap_reconstruction *model,
                                                  colmap_file_writer *write_file);
