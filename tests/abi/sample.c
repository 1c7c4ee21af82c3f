#include "sample.h"

struct gpurt_private {
    int secret;
};

gpurt_status gpurt_make(const gpurt_desc *desc, gpurt_fixed value) {
    return desc->first == value.kind ? GPURT_OK : GPURT_BAD;
}

void gpurt_use(gpurt_private *object, size_t count) {
    object->secret = count > 0;
}

/* Exported only by the cases that add it to the version script. */
void gpurt_new(void) {}
