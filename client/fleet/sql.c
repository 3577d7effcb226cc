/* Runs a user's query on the fleet. */
#include "client/fleet/query.h"

/* Numbers come as text in this format, whatever the server's version; NULL comes as \N. */
#define FORMAT "TabSeparatedWithNamesAndTypes"

static bool has_type(const char *type, const char *prefix)
{
	while (g_str_has_prefix(type, "Nullable(") || g_str_has_prefix(type, "LowCardinality("))
		type = strchr(type, '(') + 1;
	return g_str_has_prefix(type, prefix);
}

/* Undoes the escapes in place. */
static char *unescape(char *field)
{
	static const char escapes[] = "bfrnt0", meanings[] = "\b\f\r\n\t ";
	char *to = field;
	for (const char *from = field; *from; from++) {
		bool escaped = *from == '\\' && from[1];
		from += escaped;
		const char *known = escaped ? strchr(escapes, *from) : NULL;
		*to++ = known ? meanings[known - escapes] : *from;
	}
	*to = '\0';
	return field;
}

static struct sql_value value_of(char *field, const char *type)
{
	struct sql_value value = {.type = SQL_NULL};
	if (!strcmp(field, "\\N"))
		return value;
	if ((has_type(type, "Int") || has_type(type, "UInt")) &&
	    g_ascii_string_to_signed(field, 10, INT64_MIN, INT64_MAX, &value.integer, NULL))
		value.type = SQL_INTEGER;
	else if (has_type(type, "Float"))
		value = (struct sql_value){.type = SQL_REAL, .real = g_ascii_strtod(field, NULL)};
	else
		value = (struct sql_value){.type = SQL_TEXT, .text = unescape(field)};
	return value;
}

/* NULL after the last. */
static char **next_line(char **text)
{
	char *line = strsep(text, "\n");
	if (!*text)
		return NULL;
	return *line ? g_strsplit(line, "\t", -1) : g_strdupv((char *[]){line, NULL});
}

struct error *fleet_sql(struct source *source, const char *query, int64_t limit_ns, const struct sql_sink *sink)
{
	g_autoptr(GString) answer = NULL;
	const struct clickhouse_query request = {.sql = query, .format = FORMAT, .limit_ns = limit_ns};
	TRY(clickhouse_select(((struct fleet *)source)->server, &request, &answer));
	char *text = answer->str;
	g_auto(GStrv) names = next_line(&text);
	g_auto(GStrv) types = next_line(&text);
	size_t count = names ? g_strv_length(names) : 0;
	bool fits = types && g_strv_length(types) == count;
	for (size_t i = 0; fits && i < count; i++) {
		fits = g_ascii_isupper(*types[i]);
		unescape(names[i]);
	}
	if (!fits)
		return error_new(ERROR_INVALID, "the query must be a SELECT with no FORMAT clause; use --format");
	sink->columns(sink->context, (const char *const *)names, count);
	g_autofree struct sql_value *values = g_new(struct sql_value, count);
	for (;;) {
		g_auto(GStrv) fields = next_line(&text);
		if (!fields)
			return NULL;
		/* A blank line comes before the row of WITH TOTALS. */
		if (g_strv_length(fields) != count)
			continue;
		for (size_t i = 0; i < count; i++)
			values[i] = value_of(fields[i], types[i]);
		TRY(sink->row(sink->context, values, count));
	}
}
