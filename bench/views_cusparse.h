#pragma once

#include "linear_map.h"

/* Times cuSPARSE's products on the whole view of the map, with each of its CSR algorithms. */
void measure_cusparse(const linear_map *map, const vesta_crs_arrays *crs);
