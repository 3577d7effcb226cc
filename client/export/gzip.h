/* A stream that compresses into another. */
#pragma once

#include <stdio.h>

/* Closing it ends the gzip data and leaves out open. A failure to write is left in out's error flag. */
FILE *gzip_open(FILE *out);
