/* Turns the ELF file on stdin into its unwind table on stdout, for walk_race.c. */
#include <stdio.h>

#include "daemon/unwind/build.h"

int main(void)
{
	g_autoptr(GByteArray) table = g_byte_array_new();
	CLEANUP(error_free) struct error *err = build_table_job(NULL, &(int){STDIN_FILENO}, 1, table);
	return err || fwrite(table->data, 1, table->len, stdout) != table->len;
}
