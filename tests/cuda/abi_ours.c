#include "abi_fact.h"
#include "cuda/abi.h"

const abi_fact our_facts[] = {
#include "abi_facts.h"
};
