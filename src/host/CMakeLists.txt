gpurt_layer(host execute.c grid.c host_backend.c memory.c pool.c priority.c queue.c submit.c
            threads.c watchdog.c)
