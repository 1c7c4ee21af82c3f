/* Elements on the host. A double holds any element of any dtype exactly. */
#ifndef GPURT_COMPUTE_GRAPH_NUMBER_H
#define GPURT_COMPUTE_GRAPH_NUMBER_H

#include "compute/graph/type.h"

/* What a cast to the dtype gives on a device. */
double number_cast(uint32_t dtype, double value);

/* `elements` need not be aligned. */
double number_read(uint32_t dtype, const void *elements, size_t index);
/* The value must be one of the dtype's, and not NaN. */
void number_write(uint32_t dtype, void *elements, size_t index, double value);

#endif
