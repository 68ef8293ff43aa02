/**
 * Vesta: linear solvers for nonlinear least squares, on the GPU or the CPU.
 *
 * Conventions of every header:
 * - A struct that starts with `struct_size` is set up by its `*_init(&s, sizeof s)` before use.
 *   Later versions only append fields, so a program keeps working with a newer library. A `*_get_*`
 *   fills such a struct. Those that a callback receives are set up by the library.
 * - Later versions may add values to any enumeration, such as statuses, methods and stop reasons.
 * - A pointer to options may be NULL, which means the defaults.
 * - Arrays are read during the call and not kept, unless a comment says otherwise.
 * - `*_destroy` accepts NULL. Destroy an object before the objects it was made from.
 * - A `*_create` or `*_analyze` that fails stores NULL.
 */
#ifndef VESTA_VESTA_H
#define VESTA_VESTA_H

#include "vesta/batch.h"
#include "vesta/buffer.h"
#include "vesta/cameras.h"
#include "vesta/context.h"
#include "vesta/covariance.h"
#include "vesta/factor.h"
#include "vesta/matrix.h"
#include "vesta/minimize.h"
#include "vesta/model.h"
#include "vesta/operator.h"
#include "vesta/poses.h"
#include "vesta/solver.h"
#include "vesta/status.h"
#include "vesta/vector.h"
#include "vesta/view.h"

#endif
