#ifndef VESTA_SOLVE_QR_QR_H
#define VESTA_SOLVE_QR_QR_H

#include "solve/method/method.h"

extern const method_family qr_family;

#endif
