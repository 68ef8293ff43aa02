#pragma once

#include "solve/method/method.h"

extern const method_family iterative_family;
