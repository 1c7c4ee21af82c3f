gpurt_unit_test(host_backend queues.c grids.c devices.c rig.c)
