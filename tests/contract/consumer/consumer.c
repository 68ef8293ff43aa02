/* Prints the back end that a default context gets. */
#include <stdio.h>
#include <vesta/vesta.h>

int main(void)
{
    vesta_context_options options;
    vesta_context_options_init(&options, sizeof options);
    vesta_device_properties properties;
    vesta_device_properties_init(&properties, sizeof properties);

    vesta_context *context = NULL;
    vesta_status status = vesta_context_create(&options, &context);
    if (status == VESTA_OK)
        status = vesta_context_properties(context, &properties);
    puts(status == VESTA_OK ? vesta_backend_name(properties.backend) : vesta_error_message());
    vesta_context_destroy(context);
    return status != VESTA_OK;
}
