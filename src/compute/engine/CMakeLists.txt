target_sources(gpurt_computations PRIVATE cache.c computation.c engine.c execute.c health.c
               measure.c monitor.c nvml.c part.c place.c reservation.c)
