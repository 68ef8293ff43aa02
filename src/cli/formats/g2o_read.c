/*
 * Records come in any order, so the text is walked three times: to count them, to collect the ids,
 * and to read the numbers. That way each fault is found at its own line.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/g2o.h"
#include "formats/pose_chain.h"
#include "formats/vertex_ids.h"
#include "formulas/models/poses.h"
#include "support/arrays.h"

typedef enum record_kind {
    RECORD_BLOCK,
    RECORD_EDGE,
    RECORD_FIX
} record_kind;

typedef struct record_type {
    const char *tag;
    record_kind kind;
    int32_t dimension; /* 0 fits both. */
    int32_t which;     /* A g2o_sort or a g2o_edge_type. */
} record_type;

/* In g2o this tag has Euler angles, but RTAB-Map gives it to sightings of tags, with quaternions.
 */
static const char AMBIGUOUS_TAG[] = "EDGE_SE3";

static const struct {
    const char *tags[8];
    const char *what;
} FOREIGN_RECORDS[] = {
    {{"VERTEX2", "EDGE2", "VERTEX3", "EDGE3", "VERTEX", "EDGE", "EQUIV"},
     "a record of TORO's format, which is not read; convert the file to g2o's"},
    {{"ODOMETRY", "LANDMARK"},
     "a record of iSAM's format, which is not read; convert the file to g2o's"},
    {{"LANDMARK2"}, "not g2o's name; write EDGE_SE2_XY, whose last numbers are the information"},
    {{"VERTEX_SWITCH", "EDGE_SWITCH_PRIOR", "EDGE_SE2_SWITCHABLE", "EDGE_SE3_SWITCHABLE"},
     "part of a switchable constraint, which is not read; export plain edges, and use --loss"}};

static const char *const SORT_NAMES[G2O_SORTS] = {"pose", "point", "offset"};

typedef struct graph_reader {
    text *input;
    const char *start;
    g2o_graph *graph;
    int64_t block_records[G2O_SORTS], edge_records[G2O_EDGE_TYPES];
    int64_t all_blocks, all_edges;
    const char *blocks_end;  /* Past the tag of the last block. */
    bool implied[G2O_SORTS]; /* Whether the sort has no records, and edges name its blocks. */
    g2o_blocks blocks[G2O_SORTS];
    g2o_edges edges[G2O_EDGE_TYPES];
    vertex_ids ids[G2O_SORTS];
    uint8_t *defined[G2O_SORTS];
    int64_t lines;
} graph_reader;

typedef vesta_status (*record_visitor)(graph_reader *self, const record_type *type);

static vesta_status refuse_tag(text *input, text_field tag)
{
    for (size_t i = 0; i < sizeof FOREIGN_RECORDS / sizeof *FOREIGN_RECORDS; i++) {
        for (const char *const *known = FOREIGN_RECORDS[i].tags; *known; known++) {
            if (text_field_is(tag, *known))
                return TEXT_FAILURE(input, "%s is %s", *known, FOREIGN_RECORDS[i].what);
        }
    }
    return TEXT_FAILURE(input,
                        "unknown record '%s'; the known ones are g2o's poses, points, relative "
                        "poses, landmarks and priors, such as VERTEX_SE2 and EDGE_SE3:QUAT",
                        text_quote(tag).characters);
}

static bool find_tag(text_field tag, record_type *type)
{
    for (int32_t spatial = 0; spatial < 2; spatial++) {
        for (int32_t k = 0; k < G2O_SORTS + G2O_EDGE_TYPES; k++) {
            const int32_t edge = k - G2O_SORTS;
            const char *known =
                edge < 0 ? G2O_BLOCK_TAGS[spatial][k] : G2O_EDGE_FORMS[spatial][edge].tag;
            *type = (record_type){known, edge < 0 ? RECORD_BLOCK : RECORD_EDGE, 2 + spatial,
                                  edge < 0 ? k : edge};
            if (known && text_field_is(tag, known))
                return true;
        }
    }
    *type = text_field_is(tag, AMBIGUOUS_TAG)
                ? (record_type){AMBIGUOUS_TAG, RECORD_EDGE, 3, G2O_RELATIVE_POSE}
                : (record_type){"FIX", RECORD_FIX, 0, 0};
    return text_field_is(tag, type->tag);
}

/* Visits those that start before `end`. */
static vesta_status visit_records(graph_reader *self, const char *end, record_visitor visit)
{
    text *input = self->input;
    input->cursor = self->start;
    record_type type = {0};
    text_field tag = {0};
    while (text_seek_field(input) && input->cursor < end) {
        /* Most records have the tag of the one before. */
        if (tag.start && tag.length < input->end - input->cursor &&
            memcmp(input->cursor, tag.start, (size_t)tag.length + 1) == 0) {
            input->cursor += tag.length;
        } else {
            tag = text_take_field(input);
            if (!find_tag(tag, &type))
                return refuse_tag(input, tag);
        }
        VESTA_TRY(visit(self, &type));
        text_skip_line(input);
    }
    return VESTA_OK;
}

static vesta_status require_quaternion(text line, const g2o_edge_form *form)
{
    int fields = 0;
    for (; text_seek_field_in_line(&line); fields++)
        (void)text_take_field(&line);
    if (fields == form->ends + form->rows + g2o_triangle_size(form))
        return TEXT_FAILURE(&line, "%s with Euler angles is not read; write %s", AMBIGUOUS_TAG,
                            form->tag);
    return VESTA_OK;
}

static vesta_status count_record(graph_reader *self, const record_type *type)
{
    if (self->graph->dimension == 0)
        self->graph->dimension = type->dimension;
    if (type->dimension != 0 && type->dimension != self->graph->dimension)
        return TEXT_FAILURE(self->input, "%s in a graph whose earlier records are %d-D", type->tag,
                            self->graph->dimension);
    if (type->tag == AMBIGUOUS_TAG)
        VESTA_TRY(require_quaternion(*self->input, g2o_form_of(self->graph, G2O_RELATIVE_POSE)));
    if (type->kind == RECORD_BLOCK) {
        self->blocks_end = self->input->cursor;
        self->block_records[type->which]++;
        self->all_blocks++;
    } else if (type->kind == RECORD_EDGE) {
        self->edge_records[type->which]++;
        self->all_edges++;
    }
    const int most = TEXT_MAX_COUNT / g2o_step_size(self->graph);
    if (self->all_blocks > most || self->all_edges > most)
        return TEXT_FAILURE(self->input, "more than %d vertices or edges", most);
    return VESTA_OK;
}

static vesta_status parse_id(graph_reader *self, g2o_sort sort, int64_t *id)
{
    return text_integer(self->input, sort == G2O_OFFSETS ? "an offset's id" : "a vertex id",
                        -INT64_MAX, INT64_MAX, id);
}

static vesta_status collect_ids(graph_reader *self, const record_type *type)
{
    if (type->kind == RECORD_BLOCK) {
        g2o_blocks *blocks = &self->blocks[type->which];
        return parse_id(self, type->which, &blocks->ids[blocks->count++]);
    }
    if (type->kind != RECORD_EDGE || type->which == G2O_POINT_PRIOR)
        return VESTA_OK;
    const g2o_edge_form *form = g2o_form_of(self->graph, type->which);
    for (int k = 0; k < form->ends; k++) {
        g2o_blocks *blocks = &self->blocks[form->sorts[k]];
        int64_t id = 0;
        VESTA_TRY(parse_id(self, form->sorts[k], &id));
        if (self->implied[form->sorts[k]])
            blocks->ids[blocks->count++] = id;
    }
    return VESTA_OK;
}

static vesta_status find_place(graph_reader *self, const char *tag, g2o_sort sort, int64_t id,
                               int32_t *place)
{
    *place = vertex_ids_find(&self->ids[sort], id);
    if (*place >= 0)
        return VESTA_OK;
    if (sort == G2O_OFFSETS)
        return TEXT_FAILURE(self->input, "%s names offset %" PRId64 ", which no %s defines", tag,
                            id, G2O_BLOCK_TAGS[self->graph->dimension == 3][sort]);
    const g2o_sort other = sort == G2O_POSES ? G2O_POINTS : G2O_POSES;
    if (vertex_ids_find(&self->ids[other], id) >= 0)
        return TEXT_FAILURE(self->input, "%s needs a %s, but vertex %" PRId64 " is a %s", tag,
                            SORT_NAMES[sort], id, SORT_NAMES[other]);
    return TEXT_FAILURE(self->input, "%s names vertex %" PRId64 ", which is missing", tag, id);
}

static vesta_status parse_numbers(graph_reader *self, const char *what, int32_t count,
                                  double *numbers)
{
    VESTA_TRY(text_numbers(self->input, what, count, numbers));
    if (count != SPATIAL_POSE)
        return VESTA_OK;
    double *quaternion = numbers + 3;
    if (!isnormal(dot3(quaternion, quaternion) + quaternion[3] * quaternion[3]))
        return TEXT_FAILURE(self->input, "the quaternion is zero, or too far from unit length");
    quaternion_normalize(quaternion);
    return VESTA_OK;
}

static vesta_status parse_block(graph_reader *self, const record_type *type)
{
    const g2o_sort sort = type->which;
    const int32_t size = g2o_block_size(self->graph, sort);
    int64_t id = 0;
    int32_t place = 0;
    VESTA_TRY(parse_id(self, sort, &id));
    VESTA_TRY(find_place(self, type->tag, sort, id, &place));
    if (self->defined[sort][place])
        return TEXT_FAILURE(self->input, "%s %" PRId64 " is defined twice",
                            sort == G2O_OFFSETS ? "offset" : "vertex", id);
    self->defined[sort][place] = 1;
    const bool is_point = sort == G2O_POINTS;
    VESTA_TRY(parse_numbers(self, is_point ? "a coordinate" : "a number of the pose", size,
                            self->blocks[sort].values + (int64_t)place * size));
    return text_end_line(self->input, is_point ? "the point" : "the pose");
}

/* RTAB-Map's files all have an offset. In any other, one more field is a mistake. */
static int8_t take_link_type(graph_reader *self)
{
    text *input = self->input;
    if (self->block_records[G2O_OFFSETS] == 0 || !text_seek_field_in_line(input))
        return -1;
    uint64_t value = 0;
    const char *end = text_after_digits(input->cursor, &value);
    if (!text_is_short_integer(input->cursor, end) || value > INT8_MAX)
        return -1;
    input->cursor = end;
    return (int8_t)value;
}

static vesta_status parse_edge(graph_reader *self, const record_type *record)
{
    g2o_edge_type type = record->which;
    int64_t id = 0;
    VESTA_TRY(parse_id(self, G2O_POSES, &id));
    if (type == G2O_POINT_PRIOR && record->dimension == 3 &&
        vertex_ids_find(&self->ids[G2O_POINTS], id) < 0)
        type = G2O_POINT_PRIOR_ON_POSE;
    const g2o_edge_form *form = g2o_form_of(self->graph, type);
    g2o_edges *edges = &self->edges[type];
    const int64_t edge = edges->count++;
    int32_t *ends = edges->ends + form->ends * edge;
    for (int k = 0; k < form->ends; k++) {
        if (k > 0)
            VESTA_TRY(parse_id(self, form->sorts[k], &id));
        VESTA_TRY(find_place(self, record->tag, form->sorts[k], id, &ends[k]));
    }
    if (type == G2O_RELATIVE_POSE && ends[0] == ends[1])
        return TEXT_FAILURE(self->input, "the edge joins vertex %" PRId64 " to itself", id);
    VESTA_TRY(parse_numbers(self, "a number of the measurement", form->numbers,
                            edges->measurements + edge * form->numbers));
    const int32_t size = g2o_triangle_size(form);
    VESTA_TRY(text_numbers(self->input, "an entry of the information matrix", size,
                           edges->information + edge * size));
    self->graph->lines[self->lines++] = (g2o_edge_line){(uint8_t)type, take_link_type(self)};
    return text_end_line(self->input, "the upper triangle of the information matrix");
}

static vesta_status parse_record(graph_reader *self, const record_type *type)
{
    if (type->kind == RECORD_BLOCK)
        return parse_block(self, type);
    if (type->kind == RECORD_EDGE)
        return parse_edge(self, type);
    do {
        int64_t id = 0;
        int32_t place = 0;
        VESTA_TRY(parse_id(self, G2O_POSES, &id));
        const bool is_point = vertex_ids_find(&self->ids[G2O_POINTS], id) >= 0;
        if (is_point && vertex_ids_find(&self->ids[G2O_POSES], id) >= 0)
            return TEXT_FAILURE(self->input, "FIX names %" PRId64 ", which is a pose and a point",
                                id);
        const g2o_sort sort = is_point ? G2O_POINTS : G2O_POSES;
        VESTA_TRY(find_place(self, type->tag, sort, id, &place));
        self->blocks[sort].fixed[place] = 1;
    } while (text_seek_field_in_line(self->input));
    return VESTA_OK;
}

static vesta_status number_blocks(graph_reader *self)
{
    const int64_t *edges = self->edge_records;
    const int64_t named[G2O_SORTS] = {self->all_edges + edges[G2O_RELATIVE_POSE],
                                      edges[G2O_LANDMARK] + edges[G2O_BEARING], 0};
    const char *end = self->blocks_end;
    for (g2o_sort sort = 0; sort < G2O_SORTS; sort++) {
        self->implied[sort] = self->block_records[sort] == 0 && named[sort] > 0;
        end = self->implied[sort] ? self->input->end : end;
        VESTA_TRY(ALLOCATE_ARRAY(self->blocks[sort].ids,
                                 self->implied[sort] ? named[sort] : self->block_records[sort]));
    }
    VESTA_TRY(visit_records(self, end, collect_ids));
    for (g2o_sort sort = 0; sort < G2O_SORTS; sort++) {
        g2o_blocks *blocks = &self->blocks[sort];
        VESTA_TRY(vertex_ids_create(blocks->ids, blocks->count, &self->ids[sort]));
        blocks->count = self->ids[sort].count;
        VESTA_TRY(ALLOCATE_ZEROS(self->defined[sort], blocks->count));
        VESTA_TRY(ALLOCATE_ZEROS(blocks->fixed, blocks->count));
        VESTA_TRY(
            ALLOCATE_ARRAY(blocks->values, blocks->count * g2o_block_size(self->graph, sort)));
    }
    return VESTA_OK;
}

static vesta_status parse(graph_reader *self)
{
    VESTA_TRY(visit_records(self, self->input->end, count_record));
    if (self->all_edges == 0)
        return TEXT_FAILURE(self->input, "the graph has no edges");
    VESTA_TRY(number_blocks(self));
    self->edge_records[G2O_POINT_PRIOR_ON_POSE] = self->edge_records[G2O_POINT_PRIOR];
    for (g2o_edge_type type = 0; type < G2O_EDGE_TYPES; type++) {
        const g2o_edge_form *form = g2o_form_of(self->graph, type);
        const int64_t count = self->edge_records[type];
        VESTA_TRY(ALLOCATE_ARRAY(self->edges[type].ends, count * form->ends));
        VESTA_TRY(ALLOCATE_ARRAY(self->edges[type].measurements, count * form->numbers));
        VESTA_TRY(ALLOCATE_ARRAY(self->edges[type].information, count * g2o_triangle_size(form)));
    }
    VESTA_TRY(ALLOCATE_ARRAY(self->graph->lines, self->all_edges));
    return visit_records(self, self->input->end, parse_record);
}

static void hand_over_arrays(const graph_reader *self, g2o_graph *graph)
{
    graph->vertices = self->blocks[G2O_POSES].count;
    graph->ids = self->blocks[G2O_POSES].ids;
    graph->poses = self->blocks[G2O_POSES].values;
    graph->fixed = self->blocks[G2O_POSES].fixed;
    graph->points = self->blocks[G2O_POINTS];
    graph->offsets = self->blocks[G2O_OFFSETS];
    graph->edges = self->edges[G2O_RELATIVE_POSE].count;
    graph->ends = self->edges[G2O_RELATIVE_POSE].ends;
    graph->measurements = self->edges[G2O_RELATIVE_POSE].measurements;
    graph->information = self->edges[G2O_RELATIVE_POSE].information;
    memcpy(graph->other_edges, self->edges + 1, sizeof graph->other_edges);
}

static vesta_status place_implied_blocks(const graph_reader *self, g2o_sort sort)
{
    if (!self->implied[sort])
        return VESTA_OK;
    if (sort == G2O_POSES)
        VESTA_TRY(pose_chain_place_vertices(self->graph));
    else
        pose_chain_place_points(self->graph);
    const g2o_blocks *blocks = &self->blocks[sort];
    const int32_t size = g2o_block_size(self->graph, sort);
    for (int64_t i = 0; i < blocks->count * size; i++) {
        if (!isfinite(blocks->values[i]))
            return VESTA_FAIL(
                VESTA_INVALID_ARGUMENT, "%s: the %s that the edges give vertex %" PRId64 " %s",
                self->input->name, SORT_NAMES[sort], blocks->ids[i / size],
                sort == G2O_POSES ? "overflows" : "is undetermined or overflows; add its vertex");
    }
    return VESTA_OK;
}

vesta_status g2o_parse(text *input, g2o_graph *graph)
{
    *graph = (g2o_graph){0};
    graph_reader reader = {.input = input, .start = input->cursor, .graph = graph};
    vesta_status status = parse(&reader);
    hand_over_arrays(&reader, graph);
    for (g2o_sort sort = 0; sort < G2O_SORTS; sort++) {
        if (status == VESTA_OK)
            status = place_implied_blocks(&reader, sort);
        vertex_ids_release(&reader.ids[sort]);
        free(reader.defined[sort]);
    }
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
