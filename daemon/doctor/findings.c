/* What `profctl doctor` prints. */
#include "daemon/doctor/findings.h"

#include "common/control.h"

void findings_add(json_t *findings, const char *check, enum finding_result result, const char *format, ...)
{
	static const char *const names[] = {"ok", "warning", "problem"};
	va_list args;
	va_start(args, format);
	g_autofree char *detail = g_strdup_vprintf(format, args);
	va_end(args);
	json_array_append_new(findings, json_pack("{ss ss so}", "check", check, "result", names[result], "detail",
						  control_text(detail)));
}

bool findings_add_error(json_t *findings, const char *check, struct error *err)
{
	if (!err)
		return false;
	findings_add(findings, check, FINDING_PROBLEM, "%s", error_message(err));
	error_free(err);
	return true;
}
