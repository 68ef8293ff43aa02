/* cuDSS in its default mode, with its threading layer, ordering for itself. */
#include "sparse_solver.h"

#include <cudss.h>
#include <stdio.h>
#include <stdlib.h>

/* Version 0.8 gave the row starts a type of their own. */
#if CUDSS_VERSION >= 800
#define INDEX_TYPES CUDA_R_32I, CUDA_R_32I
#else
#define INDEX_TYPES CUDA_R_32I
#endif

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
                                       NULL, array(self, INDICES), array(self, VALUES), INDEX_TYPES,
                                       CUDA_R_64F, CUDSS_MTYPE_SPD, CUDSS_MVIEW_LOWER,
                                       CUDSS_BASE_ZERO));
    REQUIRE_CUDSS(cudssMatrixCreateDn(&self->b, n, 1, n, array(self, RIGHT_SIDE), CUDA_R_64F,
                                      CUDSS_LAYOUT_COL_MAJOR));
    REQUIRE_CUDSS(cudssMatrixCreateDn(&self->x, n, 1, n, array(self, SOLUTION), CUDA_R_64F,
                                      CUDSS_LAYOUT_COL_MAJOR));
    require(vesta_context_synchronize(context));
    return self;
}

static void execute(const cudss_run *self, cudssPhase_t phase)
{
    REQUIRE_CUDSS(cudssExecute(self->handle, phase, self->config, self->data, self->matrix, self->x,
                               self->b));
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
    return download(self->context, self->order, array(self, SOLUTION));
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

const sparse_solver peer_cudss = {"cudss", VESTA_BACKEND_CUDA, open_run, analyze,   factor,
                                  solve,   solution,           describe, close_run, NULL};
