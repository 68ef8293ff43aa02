#include "vesta/reference.h"

#include "reference.h"

#include <cholmod.h>

vesta_status suitesparse_failure(const host_services *services, int status, const char *library,
                                 const char *action)
{
    switch (status) {
    case CHOLMOD_OUT_OF_MEMORY:
        services->error_describe("%s has too little host memory to %s", library, action);
        return VESTA_OUT_OF_HOST_MEMORY;
    case CHOLMOD_TOO_LARGE:
        services->error_describe("the problem is too large for %s to %s", library, action);
        return VESTA_TOO_LARGE;
    default:
        services->error_describe("%s cannot %s: its status is %d", library, action, status);
        return VESTA_UNSUPPORTED;
    }
}

const vesta_reference *vesta_reference_suitesparse(void)
{
    static const vesta_reference table = {
        .version = VESTA_REFERENCE_VERSION,
        .create_dense = reference_create_dense,
        .create_sparse = reference_create_sparse,
        .create_qr = reference_create_qr,
    };
    return &table;
}
