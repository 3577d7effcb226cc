/* Errors that carry their cause. */
#include "common/error.h"

struct error {
	enum error_kind kind;
	char *message;
};

static struct error *error_take(enum error_kind kind, char *message)
{
	struct error *err = g_new(struct error, 1);
	*err = (struct error){kind, message};
	return err;
}

static enum error_kind kind_of_errno(int number)
{
	switch (number) {
	case ENOENT:
		return ERROR_NOT_FOUND;
	case EPERM:
	case EACCES:
		return ERROR_DENIED;
	case EAGAIN:
	case EBUSY:
		return ERROR_BUSY;
	case ESRCH:
		return ERROR_GONE;
	case ENOSPC:
	case EDQUOT:
		return ERROR_FULL;
	case ENOSYS:
		return ERROR_UNSUPPORTED;
	default:
		return ERROR_FAILED;
	}
}

struct error *error_new(enum error_kind kind, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *message = g_strdup_vprintf(format, args);
	va_end(args);
	return error_take(kind, message);
}

struct error *error_from_errno(int number, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	g_autofree char *tried = g_strdup_vprintf(format, args);
	va_end(args);
	return error_new(kind_of_errno(number), "%s: %s", tried, g_strerror(number));
}

struct error *error_wrap(struct error *err, const char *format, ...)
{
	if (!err)
		return NULL;
	va_list args;
	va_start(args, format);
	g_autofree char *tried = g_strdup_vprintf(format, args);
	va_end(args);
	g_autofree char *cause = err->message;
	err->message = g_strconcat(tried, ": ", cause, NULL);
	return err;
}

struct error *error_copy(const struct error *err)
{
	return err ? error_take(err->kind, g_strdup(err->message)) : NULL;
}

enum error_kind error_kind(const struct error *err)
{
	return err->kind;
}

const char *error_message(const struct error *err)
{
	return err->message;
}

void error_free(struct error *err)
{
	if (!err)
		return;
	g_free(err->message);
	g_free(err);
}
