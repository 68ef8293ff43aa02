/* Stands in for NVTX. Ranges are only counted. */
#ifndef VESTA_EMULATOR_NV_TOOLS_EXT_H
#define VESTA_EMULATOR_NV_TOOLS_EXT_H

#ifdef __cplusplus
extern "C" {
#endif

int nvtxRangePushA(const char *name);
int nvtxRangePop(void);

#ifdef __cplusplus
}
#endif
#endif
