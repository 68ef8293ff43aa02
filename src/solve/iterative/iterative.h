#ifndef VESTA_SOLVE_ITERATIVE_ITERATIVE_H
#define VESTA_SOLVE_ITERATIVE_ITERATIVE_H

#include "solve/method/method.h"

extern const method_family iterative_family;

#endif
