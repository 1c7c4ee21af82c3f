gpurt_device_test(instruction_tests
                  table.c variants.c references.c operands.c types.c
                  integer.c bits.c floating.c approximate.c compare.c convert.c memory.c)

# Without FMA instructions the host device computes some results another way.
gpurt_add_cases(instruction_tests host_plain GPURT_TEST_BACKEND=host GPURT_HOST_ISA=plain)
