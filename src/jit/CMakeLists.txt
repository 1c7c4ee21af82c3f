gpurt_layer(jit cache.c cache_entry.c files.c)
