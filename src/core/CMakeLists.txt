gpurt_layer(core
  admit.c allocation.c call.c client.c command.c device_list.c external.c gate.c kernel.c late.c
  launch.c launch_check.c map.c memory.c object.c program.c progress.c queue.c stream.c transfer.c trust.c)
target_compile_definitions(gpurt_core PRIVATE GPURT_VERSION_TEXT="${PROJECT_VERSION}")
