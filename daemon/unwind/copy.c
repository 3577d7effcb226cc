/* Walks stacks that were copied out of a target. */
#include "daemon/unwind/copy.h"

#include "common/cleanup.h"

bool peek_probe(UNUSED struct peek *peek, UNUSED uint64_t addr)
{
	return false;
}
