/* The analysis of a batch: a solver's, laid out for teams that each take a whole system. */
#pragma once

#include "backend/batch.h"
#include "matrix/matrix.h"
#include "vesta/batch.h"

/* Stores a plan whose arrays are in `device`, and fills in what the report says of the factor. */
VESTA_NODISCARD vesta_status batch_plan_create(const vesta_matrix *pattern, vesta_ordering ordering,
                                               arena *device, batch_plan *plan,
                                               vesta_batch_report *report);
