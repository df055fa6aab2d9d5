/* cmocka, with the headers that it needs before it. */
#ifndef OPENPOP_SUPPORT_UNIT_H
#define OPENPOP_SUPPORT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "support/random.h"

#endif
