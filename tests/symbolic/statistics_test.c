/* What the statistics of a pattern tell the choice of method about its fill. */
#include "patterns.h"
#include "symbolic/schur/partition.h"
#include "symbolic/schur/pattern_statistics.h"

#include <criterion/criterion.h>

enum {
    BLOCKS = 600,
    LINKS = 40 /* From each block, so that a row of the pattern has about twice as many. */
};

/* Links reach up to `reach` blocks ahead on a ring. The first `hubs` are linked to half of all. */
static bool is_expander(int32_t reach, int32_t hubs)
{
    uint64_t state = 1;
    sketch links = sketch_empty(BLOCKS, 6);
    for (int32_t block = 0; block < BLOCKS; block++) {
        for (int32_t i = 0; i < LINKS; i++)
            sketch_join(&links, block, (block + 1 + draw(&state, reach)) % BLOCKS);
        for (int32_t hub = 0; hub < hubs; hub++)
            if (draw(&state, 2))
                sketch_join(&links, block, hub);
    }
    arena memory = {0};
    const block_pattern pattern = pattern_from(links, VESTA_SYMMETRIC_LOWER, 0, &memory);
    const partition_options options = {.elimination = ELIMINATE_NOTHING, .threads = 1};
    block_partition partition;
    pattern_statistics counted;
    cr_assert(partition_create(&pattern, &options, &memory, &partition) == VESTA_OK);
    cr_assert(pattern_statistics_estimate(&pattern, &partition, 1, &memory, &counted) == VESTA_OK);
    arena_release(&memory);
    return counted.is_expander;
}

Test(statistics, tell_random_links_from_a_band_of_as_many)
{
    cr_assert(is_expander(BLOCKS - 1, 0));
    cr_assert(is_expander(BLOCKS - 1, 10));
    cr_assert(!is_expander(LINKS, 0));
    cr_assert(!is_expander(LINKS, 10));
}
