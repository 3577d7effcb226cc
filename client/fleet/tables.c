/* Makes sure that a server has profd's tables. */
#include "client/fleet/tables.h"

#include <string.h>

#include "common/embed.h"

EMBED(cluster_sql, "etc/clickhouse-cluster.sql");

/* The view markers is created last. */
static struct error *probe(struct clickhouse *server)
{
	const struct clickhouse_query query = {.sql = "EXISTS TABLE profd.markers"};
	g_autoptr(GString) answer = NULL;
	TRY(clickhouse_select(server, &query, &answer));
	if (answer->len != 1)
		return error_new(ERROR_FAILED, "%s does not answer as ClickHouse would", clickhouse_url(server));
	return answer->str[0] ? NULL : error_new(ERROR_NOT_FOUND, "%s lacks profd's tables", clickhouse_url(server));
}

struct error *tables_ensure(struct clickhouse *server)
{
	struct error *err = probe(server);
	if (!err || error_kind(err) == ERROR_BUSY || error_kind(err) == ERROR_DENIED)
		return err;
	error_free(err);
	g_autoptr(GString) script = g_string_new(strstr(cluster_sql, "\nCREATE"));
	g_string_replace(script, "profd_shard", "profd", 0);
	g_auto(GStrv) statements = g_strsplit(script->str, ";\n", -1);
	for (char **sql = statements; *sql; sql++)
		if (*g_strstrip(*sql) && !strstr(*sql, "Distributed("))
			TRY(error_wrap(clickhouse_execute(server, *sql), "create the tables"));
	return probe(server);
}
