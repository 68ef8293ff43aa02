#include "problems/problem.h"

#include <string.h>

#include "formats/matrix_market.h"
#include "problems/bal.h"
#include "problems/g2o.h"

/* A BAL file starts with a number, and a g2o file with a word. */
static vesta_status parse_file(const arguments *asked, text *input, problem **result)
{
    if (matrix_market_find_banner(input))
        return TEXT_FAILURE(input, "this is a Matrix Market file, which vesta solve reads");
    if (!text_seek_field(input))
        return TEXT_FAILURE(input, "the file holds no data");
    const bool is_bundle = strchr("0123456789+-", *input->cursor) != NULL;
    VESTA_TRY(is_bundle ? bal_problem_parse(input, result) : g2o_problem_parse(input, result));
    if (asked->has_refine)
        return VESTA_FAIL(VESTA_INVALID_ARGUMENT,
                          "--refine is for COLMAP models, but %s is a %s file", input->name,
                          is_bundle ? "BAL" : "g2o");
    if (asked->has_start && is_bundle)
        return VESTA_FAIL(VESTA_INVALID_ARGUMENT, "--init is for pose graphs, but %s is a BAL file",
                          input->name);
    return VESTA_OK;
}

vesta_status problem_read(const arguments *asked, problem **result)
{
    *result = NULL;
    text input;
    VESTA_TRY(text_load(asked->inputs[0], "", &input));
    const vesta_status status = parse_file(asked, &input, result);
    text_release(&input);
    return status;
}

void problem_destroy(problem *self)
{
    if (self)
        self->operations->destroy(self);
}
