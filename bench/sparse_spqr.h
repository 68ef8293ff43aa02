#pragma once

#include "common/exact_step.h"

/* SPQR on the Jacobian stacked on its damping: with the best of its orderings, and no rank test. */
peer_step spqr_step;
