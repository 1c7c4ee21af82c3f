gpurt_layer(device pool.c)
