#include <stdio.h>

#include "consumer.h"

int main(void) {
    float values[] = {1, 2, 3};
    const char *problem = consumer_double(values);
    if (problem != NULL) puts(problem);
    return problem != NULL || values[0] != 2 || values[1] != 4 || values[2] != 6;
}
