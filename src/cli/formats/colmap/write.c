/* Writes COLMAP's files. Text and binary files have the same fields in the same order. */
#include "formats/colmap/fields.h"
#include "formats/colmap/folder.h"

typedef struct writer {
    output *file;
    bool binary;
    const colmap_reconstruction *model;
} writer;

static void put_integer(const writer *self, field_width width, int64_t value)
{
    const uint64_t bits = htole64((uint64_t)value);
    if (self->binary)
        output_bytes(self->file, &bits, width);
    else
        output_integer(self->file, value);
}

static void put_numbers(const writer *self, int64_t count, const double *values)
{
    if (!self->binary)
        output_numbers(self->file, count, values);
    for (int64_t i = 0; self->binary && i < count; i++) {
        int64_t bits = 0;
        memcpy(&bits, &values[i], sizeof bits);
        put_integer(self, FIELD_64, bits);
    }
}

static void put_word(const writer *self, field_words words, int32_t value)
{
    if (self->binary)
        put_integer(self, FIELD_32, value);
    else
        output_word(self->file, words.name_of(value));
}

/* A list in a text file ends with its line or its file, and has no count. */
static void put_count(const writer *self, int64_t count)
{
    if (self->binary)
        put_integer(self, FIELD_64, count);
}

static void end_line(const writer *self)
{
    if (!self->binary)
        output_end_line(self->file);
}

static void put_pose(const writer *self, const double pose[COLMAP_POSE])
{
    put_numbers(self, 1, pose + 3);
    put_numbers(self, 3, pose);
    put_numbers(self, 3, pose + 4);
}

static void write_camera(const writer *self, int64_t i)
{
    const colmap_camera *camera = &self->model->cameras.at[i];
    put_integer(self, FIELD_32, camera->id);
    put_word(self, CAMERA_MODEL_WORDS, camera->model);
    put_integer(self, FIELD_64, camera->width);
    put_integer(self, FIELD_64, camera->height);
    put_numbers(self, vesta_camera_parameter_count(camera->model), camera->parameters);
}

static void write_rig(const writer *self, int64_t i)
{
    const colmap_rig *rig = &self->model->rigs.at[i];
    put_integer(self, FIELD_32, rig->id);
    put_integer(self, FIELD_32, colmap_length(rig->sensors));
    for (int64_t s = rig->sensors.first; s < rig->sensors.end; s++) {
        const colmap_sensor *sensor = &self->model->sensors.at[s];
        put_word(self, SENSOR_TYPE_WORDS, sensor->type);
        put_integer(self, FIELD_32, sensor->id);
        if (s > rig->sensors.first)
            put_integer(self, FIELD_8, sensor->has_pose);
        if (sensor->has_pose)
            put_pose(self, sensor->pose);
    }
}

static void write_frame(const writer *self, int64_t i)
{
    const colmap_frame *frame = &self->model->frames.at[i];
    put_integer(self, FIELD_32, frame->id);
    put_integer(self, FIELD_32, self->model->rigs.at[frame->rig].id);
    put_pose(self, frame->pose);
    put_integer(self, FIELD_32, colmap_length(frame->data));
    for (int64_t d = frame->data.first; d < frame->data.end; d++) {
        const colmap_datum *datum = &self->model->data.at[d];
        put_word(self, SENSOR_TYPE_WORDS, datum->type);
        put_integer(self, FIELD_32, datum->sensor_id);
        put_integer(self, FIELD_64, datum->id);
    }
}

static void write_image(const writer *self, int64_t i)
{
    const colmap_reconstruction *model = self->model;
    const colmap_image *image = &model->images.at[i];
    put_integer(self, FIELD_32, image->id);
    put_pose(self, image->pose);
    put_integer(self, FIELD_32, model->cameras.at[image->camera].id);
    if (!self->binary)
        output_bytes(self->file, " ", 1);
    for (int64_t c = image->name.first; c < image->name.end; c++)
        output_bytes(self->file, &model->names.at[c], 1);
    if (self->binary)
        output_bytes(self->file, "", 1);
    end_line(self);
    put_count(self, colmap_length(image->keypoints));
    for (int64_t k = image->keypoints.first; k < image->keypoints.end; k++) {
        put_numbers(self, 2, model->keypoints.at[k].pixel);
        put_integer(self, FIELD_64, model->keypoints.at[k].point_id);
    }
}

static void write_point(const writer *self, int64_t i)
{
    const colmap_point *point = &self->model->points.at[i];
    put_integer(self, FIELD_64, point->id);
    put_numbers(self, 3, point->position);
    for (int channel = 0; channel < 3; channel++)
        put_integer(self, FIELD_8, point->colour[channel]);
    put_numbers(self, 1, &point->error);
    put_count(self, colmap_length(point->track));
    for (int64_t t = point->track.first; t < point->track.end; t++) {
        const colmap_observation seen = self->model->observations.at[t];
        put_integer(self, FIELD_32, self->model->images.at[seen.image].id);
        put_integer(self, FIELD_32, seen.keypoint);
    }
}

/* The comments are worded as COLMAP's, since other programs skip or parse them line by line. */
static const struct {
    void (*write_entry)(const writer *self, int64_t i);
    const char *heading;
    const char *mean; /* Its name for the observations of an entry, if it gives their mean. */
} LAYOUTS[COLMAP_FILES] = {
    {write_camera,
     "# Camera list with one line of data per camera:\n"
     "#   CAMERA_ID, MODEL, WIDTH, HEIGHT, PARAMS[]\n"
     "# Number of cameras:",
     NULL},
    {write_rig,
     "# Rig calib list with one line of data per calib:\n"
     "#   RIG_ID, NUM_SENSORS, REF_SENSOR_TYPE, REF_SENSOR_ID, SENSORS[] as (SENSOR_TYPE, "
     "SENSOR_ID, HAS_POSE, [QW, QX, QY, QZ, TX, TY, TZ])\n"
     "# Number of rigs:",
     NULL},
    {write_frame,
     "# Frame list with one line of data per frame:\n"
     "#   FRAME_ID, RIG_ID, RIG_FROM_WORLD[QW, QX, QY, QZ, TX, TY, TZ], NUM_DATA_IDS, DATA_IDS[] "
     "as (SENSOR_TYPE, SENSOR_ID, DATA_ID)\n"
     "# Number of frames:",
     NULL},
    {write_image,
     "# Image list with two lines of data per image:\n"
     "#   IMAGE_ID, QW, QX, QY, QZ, TX, TY, TZ, CAMERA_ID, NAME\n"
     "#   POINTS2D[] as (X, Y, POINT3D_ID)\n"
     "# Number of images:",
     "observations per image:"},
    {write_point,
     "# 3D point list with one line of data per point:\n"
     "#   POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)\n"
     "# Number of points:",
     "track length:"}};

static void write_heading(const writer *self, colmap_file file, int64_t count)
{
    output_word(self->file, LAYOUTS[file].heading);
    output_integer(self->file, count);
    if (LAYOUTS[file].mean) {
        const double mean = count > 0 ? (double)self->model->observations.count / (double)count : 0;
        output_bytes(self->file, ",", 1);
        output_word(self->file, "mean");
        output_word(self->file, LAYOUTS[file].mean);
        output_numbers(self->file, 1, &mean);
    }
    output_end_line(self->file);
}

static void write_file(output *to, colmap_file file, const colmap_reconstruction *model)
{
    const writer self = {to, model->form.binary, model};
    const int64_t counts[COLMAP_FILES] = {model->cameras.count, model->rigs.count,
                                          model->rigs.count > 0 ? model->frames.count : 0,
                                          model->images.count, model->points.count};
    if (self.binary)
        put_count(&self, counts[file]);
    else
        write_heading(&self, file, counts[file]);
    for (int64_t i = 0; i < counts[file]; i++) {
        LAYOUTS[file].write_entry(&self, i);
        end_line(&self);
    }
}

vesta_status colmap_write(const char *folder, const colmap_reconstruction *self)
{
    return colmap_replace_files(folder, self, write_file);
}
