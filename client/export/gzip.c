/* Puts zlib's compressor behind a stdio stream. */
#include "client/export/gzip.h"

#include <glib.h>
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WRAPPER 16
#define DEFAULT_MEMORY_LEVEL 8

struct gzip {
	z_stream stream;
	FILE *out;
};

static void pump(struct gzip *gzip, int flush)
{
	unsigned char piece[16384];
	do {
		gzip->stream.next_out = piece;
		gzip->stream.avail_out = sizeof(piece);
		deflate(&gzip->stream, flush);
		fwrite(piece, 1, sizeof(piece) - gzip->stream.avail_out, gzip->out);
	} while (!gzip->stream.avail_out);
}

static ssize_t gzip_write(void *cookie, const char *bytes, size_t size)
{
	struct gzip *gzip = cookie;
	gzip->stream.next_in = (const unsigned char *)bytes;
	gzip->stream.avail_in = size;
	pump(gzip, Z_NO_FLUSH);
	return (ssize_t)size;
}

static int gzip_close(void *cookie)
{
	struct gzip *gzip = cookie;
	pump(gzip, Z_FINISH);
	deflateEnd(&gzip->stream);
	g_free(gzip);
	return 0;
}

FILE *gzip_open(FILE *out)
{
	struct gzip *gzip = g_new0(struct gzip, 1);
	gzip->out = out;
	FILE *stream = fopencookie(gzip, "w", (cookie_io_functions_t){.write = gzip_write, .close = gzip_close});
	if (!stream || deflateInit2(&gzip->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
				    DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("out of memory");
	return stream;
}
