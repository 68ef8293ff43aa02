#pragma once

#include "backend/backend.h"

/* Makes the back end that `options` asks for, settling VESTA_BACKEND_AUTO. */
VESTA_NODISCARD vesta_status backend_create(const vesta_context_options *options,
                                            backend **created);
