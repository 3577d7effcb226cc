/* The request by which a shipper, which may only read the database, has its progress noted there. */
#include "daemon/control/shipped_request.h"

#include <string.h>

#include "common/control.h"
#include "daemon/storage/storage.h"

#define MAX_DESTINATION_BYTES 2048

struct error *answer_shipped(struct request *request, const struct services *services)
{
	const char *destination;
	json_int_t serial;
	TRY(control_unpack(request_params(request), "{sssI}", "destination", &destination, "serial", &serial));
	if (strlen(destination) > MAX_DESTINATION_BYTES)
		return error_new(ERROR_USAGE, "a destination has at most %d bytes", MAX_DESTINATION_BYTES);
	uid_t owner = request_is_privileged(request) ? 0 : request_caller(request)->uid;
	storage_acknowledge(services->storage, destination, serial, owner, request_done, request);
	return NULL;
}
