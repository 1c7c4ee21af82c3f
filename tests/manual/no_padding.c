/* Compiled with -Werror=padded. */
#include <gpurt.h>
#include <gpurt_compute.h>
