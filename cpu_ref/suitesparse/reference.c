#include "vesta/reference.h"

#include "reference.h"

const vesta_reference *vesta_reference_suitesparse(void)
{
    static const vesta_reference table = {
        .version = VESTA_REFERENCE_VERSION,
        .create_dense = reference_create_dense,
        .create_sparse = reference_create_sparse,
    };
    return &table;
}
