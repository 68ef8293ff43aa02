/* Fills the block form of an spd_system. */
#pragma once

#include "common/dataset.h"
#include "spd_system.h"

spd_system normal_equations_of(const dataset *data);
spd_system camera_system_of(const dataset *data);
spd_system grid_system(int32_t side, int32_t block_size);
