/* Shortens demangled C++ and Rust names for reading. */
#include "client/shorten.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

static bool is_word(char c)
{
	return g_ascii_isalnum(c) || c == '_';
}

/* Just past the bracket that closes the one at open, or NULL. */
static const char *skip_brackets(const char *open)
{
	char close = *open == '(' ? ')' : *open == '<' ? '>' : *open == '[' ? ']' : '}';
	int depth = 0, parentheses = 0;
	for (const char *at = open; *at; at++) {
		/* In parentheses, < and > may be comparisons. */
		if (*open == '<')
			parentheses += (*at == '(') - (*at == ')');
		if (parentheses > 0 || (*at == '>' && at[-1] == '-'))
			continue;
		depth += (*at == *open) - (*at == close);
		if (!depth)
			return at + 1;
	}
	return NULL;
}

/* Just past the symbol or words that follow "operator". */
static const char *skip_operator(const char *at)
{
	if (g_str_has_prefix(at, "()"))
		return at + 2;
	if (*at == ' ')
		return at + strcspn(at, "(<");
	if (*at == '<')
		return at + strspn(at, "<=") + g_str_has_prefix(at, "<=>");
	return at + strspn(at, "+-*/%^&|~!=>,[]\"");
}

static bool is_rust_hash(const char *at, size_t digits, char after)
{
	size_t found = strspn(at, "0123456789abcdef");
	return found >= digits && found <= 16 && at[found] == after;
}

static const char *skip_qualifiers(const char *at)
{
	static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
	for (size_t i = 0; i < G_N_ELEMENTS(qualifiers); i++)
		if (g_str_has_prefix(at, qualifiers[i]))
			at += strlen(qualifiers[i]);
	return at;
}

/* Copies or drops the bracketed part at *cursor. Returns false if it does not close. */
static bool take_brackets(GString *out, const char **cursor, bool *seen_parameters)
{
	const char *at = *cursor, *end = skip_brackets(at);
	if (!end)
		return false;
	*cursor = end;
	if (*at == '(' && !g_str_has_prefix(at, "(anonymous namespace)")) {
		*cursor = skip_qualifiers(end);
		*seen_parameters = true;
	} else if (*at == '<') {
		if (g_str_has_suffix(out->str, "::"))
			g_string_truncate(out, out->len - 2);
	} else if (g_str_has_prefix(at, "{lambda(")) {
		const char *number = skip_brackets(at + strlen("{lambda"));
		if (!number || number > end)
			return false;
		g_string_append_len(g_string_append(out, "{lambda"), number, end - number);
	} else if (!g_str_has_prefix(at, "[abi:") && !(*at == '[' && is_rust_hash(at + 1, 8, ']'))) {
		g_string_append_len(out, at, end - at);
	}
	return true;
}

static bool shorten_into(GString *out, const char *name)
{
	bool seen_parameters = false, in_impl = false;
	for (const char *at = name; *at;) {
		bool starts_word = at == name || !is_word(at[-1]);
		if (starts_word && g_str_has_prefix(at, "operator") && !is_word(at[8])) {
			const char *end = skip_operator(at + 8);
			g_string_append_len(out, at, end - at);
			at = end + g_str_has_prefix(end, " <");
		} else if (*at == '<' && (at == name || (in_impl && strchr("< ", at[-1])) ||
					  (!in_impl && g_str_has_prefix(at, "<impl ")))) {
			/* Rust's <Type as Trait>::method. */
			in_impl = true;
			g_string_append_c(out, *at++);
		} else if (strchr("(<[{", *at)) {
			if (!take_brackets(out, &at, &seen_parameters))
				return false;
		} else if (g_str_has_prefix(at, "::h") && is_rust_hash(at + 3, 16, '\0')) {
			break;
		} else if (*at == ' ' && !in_impl && !seen_parameters && strchr(at, '(') &&
			   !strstr(name, "thunk to ")) {
			g_string_truncate(out, 0); /* That was the return type. */
			at++;
		} else {
			g_string_append_c(out, *at++);
		}
	}
	return out->len > 0;
}

/* Names from Go, JavaScript, Python, Java and scopes have brackets too, but those tell functions apart. */
static bool looks_demangled(const char *name)
{
	const char *bracket = strpbrk(name, "(<"), *scope = strstr(name, "::");
	for (const char *colon = strchr(name, ':'); colon; colon = strchr(colon + strspn(colon, ":"), ':'))
		if (colon[1] == '/' || colon[1] == '<')
			return false; /* A file follows. */
	if (!bracket || *name == '<')
		return scope != NULL;
	if (g_str_has_prefix(name, "operator") || g_str_has_prefix(bracket, "(anonymous namespace)"))
		return true;
	size_t plain = strcspn(name, "./");
	if (name + plain < bracket || bracket == name)
		return false;
	return (scope && scope < bracket) || (is_word(bracket[-1]) && strchr(bracket, ')'));
}

char *shorten_name(const char *name)
{
	g_autoptr(GString) out = g_string_new(NULL);
	return g_strdup(looks_demangled(name) && shorten_into(out, name) ? out->str : name);
}
