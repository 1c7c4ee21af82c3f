gpurt_unit_test(device pool_test.c)
