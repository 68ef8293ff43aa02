/* cuDSS with its threading layer, ordering for itself: by default, and in three other set-ups. */
#include "sparse_solver.h"

#include <cudss.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define QUOTE(text) #text
#define THREADING_LAYER(major) "libcudss_mtlayer_gomp.so." QUOTE(major)

#define REQUIRE_CUDSS(call) require_cudss(call, #call)

enum {
    STARTS,
    INDICES,
    VALUES,
    RIGHT_SIDE,
    SOLUTION,
    ARRAYS
};

typedef struct cudss_run {
    vesta_context *context;
    int64_t order;
    vesta_device_buffer *arrays[ARRAYS];
    cudssHandle_t handle;
    cudssConfig_t config;
    cudssData_t data;
    cudssMatrix_t matrix;
    cudssMatrix_t b;
    cudssMatrix_t x;
    bool factored;
    bool failed; /* Another set-up may still serve, so this one only gives no solution. */
} cudss_run;

static void require_cudss(cudssStatus_t status, const char *call)
{
    if (status != CUDSS_STATUS_SUCCESS)
        fail("%s returned %d", call, (int)status);
}

static void *array(const cudss_run *self, int which)
{
    return vesta_device_buffer_data(self->arrays[which]);
}

static void *open_run(const settings *chosen, vesta_context *context, const spd_system *system)
{
    (void)chosen;
    const int64_t n = system->order;
    const int64_t index = sizeof(int32_t);
    const int64_t number = sizeof(double);
    cudss_run *self = allocate(1, sizeof *self);
    self->context = context;
    self->order = n;
    self->arrays[STARTS] = device_array(context, (n + 1) * index, system->row_starts);
    self->arrays[INDICES] = device_array(context, system->entries * index, system->column_indices);
    self->arrays[VALUES] = device_array(context, system->entries * number, system->values);
    self->arrays[RIGHT_SIDE] = device_array(context, n * number, system->b);
    self->arrays[SOLUTION] = device_array(context, n * number, system->b);
    REQUIRE_CUDSS(cudssCreate(&self->handle));
    REQUIRE_CUDSS(cudssSetStream(self->handle, vesta_context_stream(context)));
    REQUIRE_CUDSS(cudssSetThreadingLayer(self->handle, THREADING_LAYER(CUDSS_VERSION_MAJOR)));
    REQUIRE_CUDSS(cudssConfigCreate(&self->config));
    REQUIRE_CUDSS(cudssDataCreate(self->handle, &self->data));
    REQUIRE_CUDSS(cudssMatrixCreateCsr(&self->matrix, n, n, system->entries, array(self, STARTS),
                                       NULL, array(self, INDICES), array(self, VALUES), CUDA_R_32I,
                                       CUDA_R_32I, CUDA_R_64F, CUDSS_MTYPE_SPD, CUDSS_MVIEW_LOWER,
                                       CUDSS_BASE_ZERO));
    REQUIRE_CUDSS(cudssMatrixCreateDn(&self->b, n, 1, n, array(self, RIGHT_SIDE), CUDA_R_64F,
                                      CUDSS_LAYOUT_COL_MAJOR));
    REQUIRE_CUDSS(cudssMatrixCreateDn(&self->x, n, 1, n, array(self, SOLUTION), CUDA_R_64F,
                                      CUDSS_LAYOUT_COL_MAJOR));
    require(vesta_context_synchronize(context));
    return self;
}

static void note_status(cudss_run *self, cudssStatus_t status, const char *call)
{
    self->failed = status != CUDSS_STATUS_SUCCESS;
    if (self->failed)
        (void)fprintf(stderr, "%s returned %d\n", call, (int)status);
}

static void *configured(cudss_run *self, cudssConfigParam_t name, const void *value, size_t bytes)
{
    note_status(self, cudssConfigSet(self->config, name, value, bytes), "cudssConfigSet");
    return self;
}

static void *open_multiblock(const settings *chosen, vesta_context *context,
                             const spd_system *system)
{
    const cudssFactorizationAlg_t algorithm = CUDSS_FACTORIZATION_ALG_MULTIBLOCK;
    return configured(open_run(chosen, context, system), CUDSS_CONFIG_FACTORIZATION_ALG, &algorithm,
                      sizeof algorithm);
}

static void *open_general(const settings *chosen, vesta_context *context, const spd_system *system)
{
    const cudssFactorizationAlg_t algorithm = CUDSS_FACTORIZATION_ALG_GENERAL;
    return configured(open_run(chosen, context, system), CUDSS_CONFIG_FACTORIZATION_ALG, &algorithm,
                      sizeof algorithm);
}

static void *open_deep(const settings *chosen, vesta_context *context, const spd_system *system)
{
    const int levels = 14; /* of nested dissection */
    return configured(open_run(chosen, context, system), CUDSS_CONFIG_ND_NLEVELS, &levels,
                      sizeof levels);
}

static void execute(cudss_run *self, cudssPhase_t phase)
{
    if (self->failed)
        return;
    note_status(
        self,
        cudssExecute(self->handle, phase, self->config, self->data, self->matrix, self->x, self->b),
        "cudssExecute");
    require(vesta_context_synchronize(self->context));
}

static void analyze(void *state)
{
    execute(state, CUDSS_PHASE_ANALYSIS);
}

static void factor(void *state)
{
    cudss_run *self = state;
    execute(self, self->factored ? CUDSS_PHASE_REFACTORIZATION : CUDSS_PHASE_FACTORIZATION);
    self->factored = true;
}

static void solve(void *state)
{
    execute(state, CUDSS_PHASE_SOLVE);
}

static double *solution(void *state)
{
    const cudss_run *self = state;
    double *x = download(self->context, self->order, array(self, SOLUTION));
    if (self->failed)
        x[0] = NAN;
    return x;
}

static void describe(void *state)
{
    const cudss_run *self = state;
    int parts[3] = {0};
    char version[64];
    REQUIRE_CUDSS(cudssGetProperty(MAJOR_VERSION, &parts[0]));
    REQUIRE_CUDSS(cudssGetProperty(MINOR_VERSION, &parts[1]));
    REQUIRE_CUDSS(cudssGetProperty(PATCH_LEVEL, &parts[2]));
    (void)snprintf(version, sizeof version, "%d.%d.%d", parts[0], parts[1], parts[2]);
    record_text("version", version);
    record_device(self->context);
    int64_t nonzeros = 0;
    size_t written = 0;
    if (cudssDataGet(self->handle, self->data, CUDSS_DATA_LU_NNZ, &nonzeros, sizeof nonzeros,
                     &written) == CUDSS_STATUS_SUCCESS)
        record_count("factor_nonzeros", nonzeros);
}

static void close_run(void *state)
{
    cudss_run *self = state;
    REQUIRE_CUDSS(cudssMatrixDestroy(self->matrix));
    REQUIRE_CUDSS(cudssMatrixDestroy(self->b));
    REQUIRE_CUDSS(cudssMatrixDestroy(self->x));
    REQUIRE_CUDSS(cudssDataDestroy(self->handle, self->data));
    REQUIRE_CUDSS(cudssConfigDestroy(self->config));
    REQUIRE_CUDSS(cudssDestroy(self->handle));
    for (int i = 0; i < ARRAYS; i++)
        vesta_device_buffer_destroy(self->arrays[i]);
    free(self);
}

#define CALLS analyze, factor, solve, solution, describe, .close = close_run

const sparse_solver peer_cudss = {"cudss", VESTA_BACKEND_CUDA, open_run, CALLS};
const sparse_solver peer_cudss_multiblock = {"cudss-multiblock", VESTA_BACKEND_CUDA,
                                             open_multiblock, CALLS};
const sparse_solver peer_cudss_general = {"cudss-general", VESTA_BACKEND_CUDA, open_general, CALLS};
const sparse_solver peer_cudss_deep = {"cudss-deep", VESTA_BACKEND_CUDA, open_deep, CALLS};
