/* Hands a client's parcel to storage. */
#include "daemon/control/import_request.h"

#include <fcntl.h>

#include "daemon/storage/storage.h"

static void imported(void *request, const struct error *err, int64_t recording)
{
	request_finish(request, err, json_pack("{sI}", "recording", (json_int_t)recording));
}

struct error *answer_import(struct request *request, const struct services *services)
{
	size_t count;
	const int *fds = request_fds(request, &count);
	if (count != 1)
		return error_new(ERROR_INVALID, "import takes one descriptor, not %zu", count);
	int parcel = fcntl(fds[0], F_DUPFD_CLOEXEC, 0);
	if (parcel < 0)
		return error_from_errno(errno, "take the parcel");
	storage_import(services->storage, parcel, request_is_privileged(request), imported, request);
	return NULL;
}
