gpurt_layer(ptx constant.c declaration.c function.c initialiser.c lexer.c location.c mnemonic.c
            module.c names.c operand.c parser.c)
