/* A library that allocates, for loading late. */
#include "tests/targets/heap/known.h"

void site_plugin(void);

void site_plugin(void)
{
	for (int i = 0; i < 100; i++)
		free(keep(malloc(50)));
	keep(calloc(3, 100));
}
