/* Succeeds where there is a CUDA device, and says why not elsewhere. */
#include <stdio.h>
#include <stdlib.h>

#include "vesta/context.h"

int main(void)
{
    int32_t count = 0;
    if (vesta_device_count(&count) == VESTA_OK)
        return EXIT_SUCCESS;
    puts(vesta_error_message());
    return EXIT_FAILURE;
}
