gpurt_device_test(instruction_tests
                  table.c variants.c references.c operands.c types.c
                  integer.c bits.c floating.c approximate.c compare.c convert.c memory.c)
