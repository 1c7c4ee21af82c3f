gpurt_layer(order history.c journal.c point.c)
