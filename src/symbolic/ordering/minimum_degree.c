/*
 * Calls CAMD, the constrained form of Amestoy, Davis and Duff, "An approximate minimum degree
 * ordering algorithm", SIAM J. Matrix Anal. Appl. 17, 1996.
 */
#include "symbolic/ordering/minimum_degree.h"

#include "base/sizes.h"

#include <camd.h>
#include <string.h>

/* The vertex-sized arrays of camd_2(), under its names. */
enum {
    PE,
    LEN,
    NV,
    NEXT,
    LAST,
    HEAD,
    ELEN,
    DEGREE,
    W,
    BUCKET_SET,
    ARRAY_COUNT
};

/* Unlike camd_order(), camd_2() takes a graph that is already symmetric, and allocates nothing. */
vesta_status minimum_degree_order(const graph *self, const int32_t *stages, int32_t *order)
{
    const int32_t count = self->vertices;
    const int64_t ends = graph_edge_ends(self);
    if (count == 0)
        return VESTA_OK;
    /* CAMD needs a spare entry for each vertex, and with a fifth more it seldom has to compact. */
    const int64_t capacity = smaller(ends + ends / 5 + 2 * (int64_t)count, MAX_INDEX);
    if (capacity < ends + count)
        return VESTA_FAIL(VESTA_TOO_LARGE,
                          "%" PRId64 " cells off the diagonal are too many for minimum degree",
                          ends / 2);
    arena scratch = {0};
    int32_t *lists = NULL;
    VESTA_TRY(ARENA_ARRAY(&scratch, lists, capacity + ARRAY_COUNT * ((int64_t)count + 1)));
    int32_t *arrays[ARRAY_COUNT];
    for (int i = 0; i < ARRAY_COUNT; i++)
        arrays[i] = lists + capacity + i * ((int64_t)count + 1);
    memcpy(lists, self->neighbors, (size_t)ends * sizeof *lists);
    for (int32_t vertex = 0; vertex < count; vertex++) {
        arrays[PE][vertex] = (int32_t)self->starts[vertex];
        arrays[LEN][vertex] = graph_degree(self, vertex);
    }
    /* Dense rows are set aside earlier, for every ordering alike. */
    double control[CAMD_CONTROL] = {[CAMD_DENSE] = -1, [CAMD_AGGRESSIVE] = 1};
    camd_2(count, arrays[PE], lists, arrays[LEN], (int32_t)capacity, (int32_t)ends, arrays[NV],
           arrays[NEXT], arrays[LAST], arrays[HEAD], arrays[ELEN], arrays[DEGREE], arrays[W],
           control, NULL, stages, arrays[BUCKET_SET]);
    memcpy(order, arrays[LAST], (size_t)count * sizeof *order);
    arena_release(&scratch);
    return VESTA_OK;
}
