#include "formats/g2o.h"
#include "formats/output.h"

static void write_blocks(output *file, const g2o_graph *graph, g2o_sort sort)
{
    const g2o_blocks blocks = g2o_blocks_of(graph, sort);
    const int64_t size = g2o_block_size(graph, sort);
    for (int64_t i = 0; i < blocks.count; i++) {
        output_word(file, G2O_BLOCK_TAGS[graph->dimension == 3][sort]);
        output_integer(file, blocks.ids[i]);
        output_numbers(file, size, blocks.values + i * size);
        output_end_line(file);
        if (blocks.fixed[i]) {
            output_word(file, "FIX");
            output_integer(file, blocks.ids[i]);
            output_end_line(file);
        }
    }
}

static void write_edge(output *file, const g2o_graph *graph, g2o_edge_line line, int64_t edge)
{
    const g2o_edge_form *form = g2o_form_of(graph, line.type);
    const g2o_edges edges = g2o_edges_of(graph, line.type);
    const int64_t triangle = g2o_triangle_size(form);
    output_word(file, form->tag);
    for (int k = 0; k < form->ends; k++)
        output_integer(file,
                       g2o_blocks_of(graph, form->sorts[k]).ids[edges.ends[edge * form->ends + k]]);
    output_numbers(file, form->numbers, edges.measurements + edge * form->numbers);
    output_numbers(file, triangle, edges.information + edge * triangle);
    if (line.link_type >= 0)
        output_integer(file, line.link_type);
    output_end_line(file);
}

/* g2o reads in one pass, so each record follows those that it names. */
vesta_status g2o_write(const char *path, const g2o_graph *graph)
{
    output *file = NULL;
    VESTA_TRY(output_open(path, &file));
    write_blocks(file, graph, G2O_OFFSETS);
    write_blocks(file, graph, G2O_POSES);
    write_blocks(file, graph, G2O_POINTS);
    const g2o_edge_line plain = {G2O_RELATIVE_POSE, -1};
    const int64_t count = g2o_all_edges(graph);
    int64_t written[G2O_EDGE_TYPES] = {0};
    for (int64_t i = 0; i < count; i++) {
        const g2o_edge_line line = graph->lines ? graph->lines[i] : plain;
        write_edge(file, graph, line, written[line.type]++);
    }
    return output_finish(file);
}
