target_sources(gpurt_compute PRIVATE type.c)
