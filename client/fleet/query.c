/* Builds and runs the queries of the fleet's source. */
#include "client/fleet/query.h"

struct error *fleet_query(struct fleet *fleet, const char *sql, const GArray *ids, fleet_row *each, void *context)
{
	g_autoptr(GString) answer = NULL;
	TRY(clickhouse_select(fleet->server, &(struct clickhouse_query){.sql = sql, .ids = ids}, &answer));
	struct reader in = reader_over(answer->str, answer->len);
	while (in.left && !in.failed)
		each(context, &in);
	if (in.failed)
		return error_new(ERROR_INVALID, "%s: the answer is not what profd's tables would give",
				 clickhouse_url(fleet->server));
	return NULL;
}

const char *fleet_text(struct profile *profile, struct reader *in)
{
	g_autofree char *text = row_text(in);
	return profile_text(profile, text);
}

void fleet_add_condition(GString *sql, const char *before, const char *text, const char *after)
{
	if (!text)
		return;
	g_string_append_printf(sql, " AND %s'", before);
	for (; *text; text++)
		g_string_append_printf(sql, g_ascii_isalnum(*text) ? "%c" : "\\x%02x", (unsigned char)*text);
	g_string_append_printf(sql, "'%s", after);
}

void fleet_add_owner(GString *sql, const struct selector *selector)
{
	fleet_add_condition(sql, "service = ", selector->service, "");
	fleet_add_condition(sql, "revision = ", selector->revision, "");
	fleet_add_condition(sql, "host = ", selector->host, "");
	if (selector->pid)
		g_string_append_printf(sql, " AND pid = %lld", (long long)selector->pid);
}
