gpurt_layer(taint failure.c ledger.c message.c sheet.c)
