/* Any line on the control socket is refused, or gives a request whose options come through a round trip unchanged. */
#include <string.h>

#include "common/control.h"
#include "common/options.h"
#include "tests/fuzz/fuzz.h"

static void try_options(json_t *json)
{
	struct record_options options, again;
	CLEANUP(error_free) struct error *err = record_options_from_json(json, &options);
	if (err)
		return;
	FUZZ_REQUIRE(options.hz >= 1 && options.hz <= OPTIONS_MAX_HZ);
	FUZZ_REQUIRE(memchr(options.service, 0, sizeof(options.service)));
	json_auto_t *first = record_options_to_json(&options);
	FUZZ_REQUIRE(!record_options_from_json(first, &again));
	json_auto_t *second = record_options_to_json(&again);
	FUZZ_REQUIRE(json_equal(first, second));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *name = NULL;
	json_auto_t *params = NULL, *result = NULL;
	CLEANUP(error_free) struct error *err = control_parse_request(data, size, &name, &params);
	if (!err)
		try_options(json_object_get(params, "options"));

	/* The message quotes the client's bytes, and must still make a reply. */
	json_auto_t *reply = control_reply(err, NULL, false);
	FUZZ_REQUIRE(reply);
	bool more;
	error_free(control_parse_reply(data, size, &result, &more));
	return 0;
}
