gpurt_unit_test(base range_map_test.c)
