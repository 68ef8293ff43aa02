#include "runner.hpp"

const model_operations host_model_operations =
    model_operations_of<host_runner>(nullptr, &host_bundle_support);
