/*
 * Records come in any order, so the text is walked three times: to count them, to collect the
 * vertex ids, and to read the numbers. That way each fault is found at its own line.
 */
#include "formats/g2o.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/output.h"
#include "formats/pose_chain.h"
#include "formats/vertex_ids.h"
#include "formulas/models/poses.h"
#include "support/arrays.h"

typedef enum record_kind {
    RECORD_VERTEX,
    RECORD_EDGE,
    RECORD_FIX
} record_kind;

typedef struct record_type {
    const char *tag;
    record_kind kind;
    int32_t dimension; /* 0 fits both. */
} record_type;

static const record_type RECORD_TYPES[] = {{"EDGE_SE3:QUAT", RECORD_EDGE, 3},
                                           {"EDGE_SE2", RECORD_EDGE, 2},
                                           {"VERTEX_SE3:QUAT", RECORD_VERTEX, 3},
                                           {"VERTEX_SE2", RECORD_VERTEX, 2},
                                           {"FIX", RECORD_FIX, 0},
                                           {NULL, RECORD_FIX, 0}};

typedef struct graph_reader {
    text *input;
    const char *start;
    g2o_graph *graph;
    int64_t vertex_records;
    int64_t edge_records;
    const char *vertices_end; /* Past the tag of the last vertex. */
    vertex_ids ids;
    uint8_t *has_pose; /* [vertices] */
} graph_reader;

typedef vesta_status (*record_visitor)(graph_reader *self, const record_type *type);

static vesta_status parse_tag(text *input, const record_type **type)
{
    const text_field tag = text_take_field(input);
    for (*type = RECORD_TYPES; (*type)->tag; ++*type) {
        if (text_field_is(tag, (*type)->tag))
            return VESTA_OK;
    }
    return TEXT_FAILURE(input,
                        "unknown record '%s'; the known ones are VERTEX_SE2, EDGE_SE2, "
                        "VERTEX_SE3:QUAT, EDGE_SE3:QUAT and FIX",
                        text_quote(tag).characters);
}

/* Visits those that start before `end`. */
static vesta_status visit_records(graph_reader *self, const char *end, record_visitor visit)
{
    text *input = self->input;
    input->cursor = self->start;
    const record_type *type = NULL;
    const char *last_tag = NULL;
    int64_t length = 0;
    while (text_seek_field(input) && input->cursor < end) {
        /* Most records have the tag of the one before. */
        if (type && length < input->end - input->cursor &&
            memcmp(input->cursor, last_tag, (size_t)length + 1) == 0) {
            input->cursor += length;
        } else {
            last_tag = input->cursor;
            VESTA_TRY(parse_tag(input, &type));
            length = input->cursor - last_tag;
        }
        VESTA_TRY(visit(self, type));
        text_skip_line(input);
    }
    return VESTA_OK;
}

static vesta_status count_record(graph_reader *self, const record_type *type)
{
    if (self->graph->dimension == 0)
        self->graph->dimension = type->dimension;
    if (type->dimension != 0 && type->dimension != self->graph->dimension)
        return TEXT_FAILURE(self->input, "%s in a graph whose earlier records are %d-D", type->tag,
                            self->graph->dimension);
    if (type->kind == RECORD_VERTEX)
        self->vertices_end = self->input->cursor;
    self->vertex_records += type->kind == RECORD_VERTEX;
    self->edge_records += type->kind == RECORD_EDGE;
    const int most = TEXT_MAX_COUNT / g2o_step_size(self->graph);
    if (self->vertex_records > most || self->edge_records > most)
        return TEXT_FAILURE(self->input, "more than %d vertices or edges", most);
    return VESTA_OK;
}

static vesta_status parse_id(graph_reader *self, int64_t *id)
{
    return text_integer(self->input, "a vertex id", -INT64_MAX, INT64_MAX, id);
}

static vesta_status collect_ids(graph_reader *self, const record_type *type)
{
    int count = type->kind == RECORD_VERTEX;
    if (self->vertex_records == 0 && type->kind == RECORD_EDGE)
        count = 2;
    for (int i = 0; i < count; i++)
        VESTA_TRY(parse_id(self, &self->graph->ids[self->graph->vertices++]));
    return VESTA_OK;
}

/* Reads an id, and finds its place among the ids. */
static vesta_status parse_vertex_place(graph_reader *self, const record_type *type, int32_t *place)
{
    int64_t id = 0;
    VESTA_TRY(parse_id(self, &id));
    *place = vertex_ids_find(&self->ids, id);
    if (*place < 0)
        return TEXT_FAILURE(self->input, "%s names vertex %" PRId64 ", which is missing", type->tag,
                            id);
    return VESTA_OK;
}

static vesta_status parse_pose(graph_reader *self, double *pose)
{
    VESTA_TRY(text_numbers(self->input, "a number of the pose", g2o_pose_size(self->graph), pose));
    if (self->graph->dimension == 2)
        return VESTA_OK;
    double *quaternion = pose + 3;
    if (!isnormal(dot3(quaternion, quaternion) + quaternion[3] * quaternion[3]))
        return TEXT_FAILURE(self->input, "the quaternion is zero, or too far from unit length");
    quaternion_normalize(quaternion);
    return VESTA_OK;
}

static vesta_status parse_vertex(graph_reader *self, const record_type *type)
{
    g2o_graph *graph = self->graph;
    int32_t place = 0;
    VESTA_TRY(parse_vertex_place(self, type, &place));
    if (self->has_pose[place])
        return TEXT_FAILURE(self->input, "vertex %" PRId64 " is defined twice", graph->ids[place]);
    self->has_pose[place] = 1;
    VESTA_TRY(parse_pose(self, graph->poses + (int64_t)place * g2o_pose_size(graph)));
    return text_end_line(self->input, "the pose");
}

static vesta_status parse_edge(graph_reader *self, const record_type *type)
{
    g2o_graph *graph = self->graph;
    const int64_t edge = graph->edges++;
    int32_t *ends = graph->ends + 2 * edge;
    VESTA_TRY(parse_vertex_place(self, type, &ends[0]));
    VESTA_TRY(parse_vertex_place(self, type, &ends[1]));
    if (ends[0] == ends[1])
        return TEXT_FAILURE(self->input, "the edge joins vertex %" PRId64 " to itself",
                            graph->ids[ends[0]]);
    VESTA_TRY(parse_pose(self, graph->measurements + edge * g2o_pose_size(graph)));
    const int32_t size = g2o_information_size(graph);
    VESTA_TRY(text_numbers(self->input, "an entry of the information matrix", size,
                           graph->information + edge * size));
    return text_end_line(self->input, "the upper triangle of the information matrix");
}

static vesta_status parse_record(graph_reader *self, const record_type *type)
{
    if (type->kind == RECORD_VERTEX)
        return parse_vertex(self, type);
    if (type->kind == RECORD_EDGE)
        return parse_edge(self, type);
    do {
        int32_t place = 0;
        VESTA_TRY(parse_vertex_place(self, type, &place));
        self->graph->fixed[place] = 1;
    } while (text_seek_field_in_line(self->input));
    return VESTA_OK;
}

static vesta_status chain_poses(graph_reader *self)
{
    g2o_graph *graph = self->graph;
    VESTA_TRY(pose_chain_place_vertices(graph));
    for (int64_t i = 0; i < graph->vertices * g2o_pose_size(graph); i++) {
        if (!isfinite(graph->poses[i]))
            return VESTA_FAIL(VESTA_INVALID_ARGUMENT,
                              "%s: the pose that the edges give vertex %" PRId64 " overflows",
                              self->input->name, graph->ids[i / g2o_pose_size(graph)]);
    }
    return VESTA_OK;
}

static vesta_status parse(graph_reader *self)
{
    g2o_graph *graph = self->graph;
    const char *end = self->input->end;
    VESTA_TRY(visit_records(self, end, count_record));
    const int64_t edges = self->edge_records;
    if (edges == 0)
        return TEXT_FAILURE(self->input, "the graph has no edges");

    const bool chained = self->vertex_records == 0;
    VESTA_TRY(ALLOCATE_ARRAY(graph->ids, chained ? 2 * edges : self->vertex_records));
    VESTA_TRY(visit_records(self, chained ? end : self->vertices_end, collect_ids));
    VESTA_TRY(vertex_ids_create(graph->ids, graph->vertices, &self->ids));
    graph->vertices = self->ids.count;

    VESTA_TRY(ALLOCATE_ZEROS(self->has_pose, graph->vertices));
    VESTA_TRY(ALLOCATE_ZEROS(graph->fixed, graph->vertices));
    VESTA_TRY(ALLOCATE_ARRAY(graph->poses, graph->vertices * g2o_pose_size(graph)));
    VESTA_TRY(ALLOCATE_ARRAY(graph->ends, 2 * edges));
    VESTA_TRY(ALLOCATE_ARRAY(graph->measurements, edges * g2o_pose_size(graph)));
    VESTA_TRY(ALLOCATE_ARRAY(graph->information, edges * g2o_information_size(graph)));
    VESTA_TRY(visit_records(self, end, parse_record));
    return chained ? chain_poses(self) : VESTA_OK;
}

vesta_status g2o_parse(text *input, g2o_graph *graph)
{
    *graph = (g2o_graph){0};
    graph_reader reader = {.input = input, .start = input->cursor, .graph = graph};
    const vesta_status status = parse(&reader);
    vertex_ids_release(&reader.ids);
    free(reader.has_pose);
    if (status != VESTA_OK)
        g2o_release(graph);
    return status;
}

vesta_status g2o_read(const char *path, g2o_graph *graph)
{
    *graph = (g2o_graph){0};
    text input;
    VESTA_TRY(text_load(path, "", &input));
    const vesta_status status = g2o_parse(&input, graph);
    text_release(&input);
    return status;
}

static void write_tag(output *file, record_kind kind, int32_t dimension)
{
    const record_type *type = RECORD_TYPES;
    while (type->kind != kind || type->dimension != dimension)
        type++;
    output_word(file, type->tag);
}

vesta_status g2o_write(const char *path, const g2o_graph *graph)
{
    const int32_t pose_size = g2o_pose_size(graph);
    const int32_t information_size = g2o_information_size(graph);
    output *file = NULL;
    VESTA_TRY(output_open(path, &file));
    for (int64_t vertex = 0; vertex < graph->vertices; vertex++) {
        write_tag(file, RECORD_VERTEX, graph->dimension);
        output_integer(file, graph->ids[vertex]);
        output_numbers(file, pose_size, graph->poses + vertex * pose_size);
        output_end_line(file);
        if (graph->fixed[vertex]) {
            write_tag(file, RECORD_FIX, 0);
            output_integer(file, graph->ids[vertex]);
            output_end_line(file);
        }
    }
    for (int64_t edge = 0; edge < graph->edges; edge++) {
        write_tag(file, RECORD_EDGE, graph->dimension);
        output_integer(file, graph->ids[graph->ends[2 * edge]]);
        output_integer(file, graph->ids[graph->ends[2 * edge + 1]]);
        output_numbers(file, pose_size, graph->measurements + edge * pose_size);
        output_numbers(file, information_size, graph->information + edge * information_size);
        output_end_line(file);
    }
    return output_finish(file);
}

void g2o_release(g2o_graph *graph)
{
    free(graph->ids);
    free(graph->poses);
    free(graph->fixed);
    free(graph->ends);
    free(graph->measurements);
    free(graph->information);
    *graph = (g2o_graph){0};
}
