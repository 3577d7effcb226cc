/* The table of jobs that a worker can do. */
#include "daemon/worker/worker.h"

static worker_handler *const jobs[WORKER_JOB_COUNT] = {
	[WORKER_DESCRIBE_MODULE] = NULL,
};

int worker_serve(int argc, char **argv)
{
	return worker_serve_jobs(argc, argv, jobs);
}
