/* A file that appears whole or not at all. */
#pragma once

#include <stdio.h>

#include "common/error.h"

typedef void output_writer(FILE *out, void *data);
/* What was at path is kept unless all went well. A device or a pipe is written in place. */
MUST_USE struct error *output_write(const char *path, output_writer *write, void *data);
