/* The messages between profctl and profd. */
#include "common/control.h"

#include <string.h>

static const char *const kind_names[] = {
	[ERROR_FAILED] = "failed",       [ERROR_USAGE] = "usage",   [ERROR_INVALID] = "invalid",
	[ERROR_NOT_FOUND] = "not-found", [ERROR_DENIED] = "denied", [ERROR_BUSY] = "busy",
	[ERROR_GONE] = "gone",           [ERROR_FULL] = "full",     [ERROR_UNSUPPORTED] = "unsupported",
};

static const char *name_of_kind(enum error_kind kind)
{
	return kind < G_N_ELEMENTS(kind_names) ? kind_names[kind] : kind_names[ERROR_FAILED];
}

static enum error_kind kind_of_name(const char *name)
{
	for (size_t kind = 0; kind < G_N_ELEMENTS(kind_names); kind++)
		if (!strcmp(name, kind_names[kind]))
			return kind;
	return ERROR_FAILED;
}

json_t *control_text(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	return json_string(valid);
}

struct error *control_unpack(json_t *object, const char *format, ...)
{
	json_error_t problem;
	va_list args;
	va_start(args, format);
	int failed = json_vunpack_ex(object, &problem, 0, format, args);
	va_end(args);
	return failed ? error_new(ERROR_INVALID, "malformed message: %s", problem.text) : NULL;
}

static struct error *load(const void *line, size_t size, json_t **ret)
{
	json_error_t problem;
	*ret = json_loadb(size ? line : "", size, JSON_REJECT_DUPLICATES, &problem);
	return *ret ? NULL : error_new(ERROR_INVALID, "malformed message: %s", problem.text);
}

json_t *control_request(const char *name, json_t *params)
{
	return json_pack("{ss si so}", "request", name, "version", CONTROL_VERSION, "params", params ?: json_object());
}

struct error *control_parse_request(const void *line, size_t size, char **name, json_t **params)
{
	if (size > CONTROL_MAX_REQUEST_BYTES)
		return error_new(ERROR_INVALID, "the message is longer than %d bytes", CONTROL_MAX_REQUEST_BYTES);
	json_auto_t *message = NULL;
	TRY(load(line, size, &message));
	json_int_t version;
	TRY(control_unpack(message, "{sI}", "version", &version));
	if (version != CONTROL_VERSION)
		return error_new(ERROR_UNSUPPORTED,
				 "profd speaks protocol %d and profctl %lld; restart profd after an upgrade",
				 CONTROL_VERSION, version);
	const char *request;
	json_t *given;
	TRY(control_unpack(message, "{ss so}", "request", &request, "params", &given));
	if (!json_is_object(given))
		return error_new(ERROR_INVALID, "malformed message: params is not an object");
	*name = g_strdup(request);
	*params = json_incref(given);
	return NULL;
}

json_t *control_reply(const struct error *err, json_t *result, bool more)
{
	if (!err)
		return json_pack("{so sb}", "result", result ?: json_object(), "more", more);
	json_decref(result);
	return json_pack("{s{ss so}}", "error", "kind", name_of_kind(error_kind(err)), "message",
			 control_text(error_message(err)));
}

struct error *control_parse_reply(const void *line, size_t size, json_t **result, bool *more)
{
	*more = false;
	json_auto_t *message = NULL;
	TRY(load(line, size, &message));
	json_t *failure = json_object_get(message, "error");
	if (failure) {
		const char *kind, *text;
		TRY(control_unpack(failure, "{ss ss}", "kind", &kind, "message", &text));
		return error_new(kind_of_name(kind), "%s", text);
	}
	TRY(control_unpack(message, "{sO}", "result", result));
	*more = json_is_true(json_object_get(message, "more"));
	return NULL;
}
