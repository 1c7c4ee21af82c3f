/* What one thread learns of its cooperative group. Shared by the kernels and their test. */
#ifndef GPURT_TESTS_KERNELS_GROUP_VIEW_H
#define GPURT_TESTS_KERNELS_GROUP_VIEW_H

enum { GROUP_LARGE = 950 };

typedef struct group_view {
    int rank, size;
    int sum, least, bits;
    int inclusive, exclusive;
    int last, any_large;
} group_view;

#endif
