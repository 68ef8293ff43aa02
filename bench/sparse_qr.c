#include "sparse_spqr.h"

#include <stdlib.h>

static const char USAGE[] =
    "usage: bench_sparse_qr [OPTION]... FILE...\n"
    "Times an exact step by sparse QR on BAL or .g2o files.\n"
    "  --solvers LIST    some of vesta-cuda, vesta-cpu, spqr and spqr-serial\n"
    "  --precision P, --ordering O   as for the vesta tool\n";

static void measure_file(const settings *chosen, vesta_context *card, vesta_context *host,
                         const char *path)
{
    dataset data = dataset_read(path);
    if (card)
        measure_exact_step(chosen, card, path, &data, VESTA_MEMORY_DEVICE);
    if (settings_include(chosen, "vesta-cpu"))
        measure_exact_step(chosen, host, path, &data, VESTA_MEMORY_DEVICE);
#ifdef HAVE_SPQR
    if (settings_include(chosen, "spqr"))
        measure_peer_step(chosen, host, path, &data, "spqr", spqr_step);
    use_host_threads(1);
    if (settings_include(chosen, "spqr-serial"))
        measure_peer_step(chosen, host, path, &data, "spqr-serial", spqr_step);
    use_host_threads(chosen->threads);
#endif
    dataset_release(&data);
}

int main(int argument_count, char **arguments)
{
    settings chosen = settings_parse(argument_count, arguments, USAGE);
    chosen.solver.method = VESTA_METHOD_SPARSE_QR;
    vesta_context *host = settings_context(&chosen, VESTA_BACKEND_CPU);
    vesta_context *card = settings_include(&chosen, "vesta-cuda")
                              ? settings_context(&chosen, VESTA_BACKEND_CUDA)
                              : NULL;
    for (int i = 0; i < chosen.input_count; i++)
        measure_file(&chosen, card, host, chosen.inputs[i]);
    vesta_context_destroy(card);
    vesta_context_destroy(host);
    return EXIT_SUCCESS;
}
