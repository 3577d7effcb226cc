/* A worker answers in order, can reach nothing, and costs only the request that made it fail. */
#include "daemon/worker/worker.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "tests/unit/unit.h"

enum {
	ECHO,
	MISBEHAVE
};

static struct error *echo(struct reader *request, const int *fds, size_t fd_count, GByteArray *reply)
{
	g_byte_array_append(reply, request->at, request->left);
	for (size_t i = 0; i < fd_count; i++) {
		uint8_t byte;
		if (pread(fds[i], &byte, 1, 0) != 1)
			return error_from_errno(errno, "read");
		g_byte_array_append(reply, &byte, 1);
	}
	return NULL;
}

static struct error *misbehave(struct reader *request, const int *fds, size_t fd_count, GByteArray *reply)
{
	const char *how = reader_string(request);
	if (!strcmp(how, "open") && open("/dev/null", O_RDONLY) < 0)
		return error_from_errno(errno, "open");
	if (!strcmp(how, "socket") && socket(AF_UNIX, SOCK_STREAM, 0) < 0)
		return error_from_errno(errno, "socket");
	if (!strcmp(how, "crash"))
		abort();
	if (!strcmp(how, "grow"))
		g_byte_array_set_size(reply, 200 << 20);
	for (volatile bool spin = !strcmp(how, "spin"); spin;)
		;
	pid_t pid = getpid();
	g_byte_array_append(reply, (const uint8_t *)&pid, sizeof(pid));
	return NULL;
}

static worker_handler *const jobs[WORKER_JOB_COUNT] = {[ECHO] = echo, [MISBEHAVE] = misbehave};
static sd_event *event;

struct answer {
	bool came;
	struct error *err;
	GBytes *reply;
};

static void on_done(void *context, const struct error *err, GBytes *reply)
{
	*(struct answer *)context = (struct answer){true, error_copy(err), reply ? g_bytes_ref(reply) : NULL};
}

static void await(const struct answer *answer)
{
	while (!answer->came)
		assert_true(sd_event_run(event, UINT64_MAX) >= 0);
}

static struct error *provoke(struct worker *worker, const char *how, pid_t *pid)
{
	struct answer answer = {0};
	worker_ask(worker, (enum worker_job)MISBEHAVE, g_bytes_new(how, strlen(how) + 1), NULL, 0, on_done, &answer);
	await(&answer);
	if (answer.reply && pid)
		memcpy(pid, g_bytes_get_data(answer.reply, NULL), sizeof(*pid));
	g_bytes_unref(answer.reply);
	return answer.err;
}

static void carries_large_messages_and_descriptors(void **state)
{
	struct worker *worker = worker_new(event, "test");
	CLEANUP(fd_close) int fd = memfd_create("test", MFD_CLOEXEC);
	assert_int_equal(write(fd, "x", 1), 1);
	const size_t sizes[] = {0, 3 << 20, 1};
	struct answer answers[3] = {0};
	for (size_t i = 0; i < 3; i++)
		worker_ask(worker, (enum worker_job)ECHO, g_bytes_new_take(g_strnfill(sizes[i], 'x'), sizes[i]),
			   (int[]){fd, fd}, 2, on_done, &answers[i]);
	await(&answers[2]);
	for (size_t i = 0; i < 3; i++) {
		assert_ok(answers[i].err);
		g_autofree char *expected = g_strnfill(sizes[i] + 2, 'x');
		assert_int_equal(g_bytes_get_size(answers[i].reply), sizes[i] + 2);
		assert_memory_equal(g_bytes_get_data(answers[i].reply, NULL), expected, sizes[i] + 2);
		g_bytes_unref(answers[i].reply);
	}
	worker_free(worker);
}

static void is_confined(void **state)
{
	struct worker *worker = worker_new(event, "test");
	assert_error(provoke(worker, "open", NULL), "open: Operation not permitted");
	assert_error(provoke(worker, "socket", NULL), "socket: Operation not permitted");
	pid_t pid = 0;
	assert_ok(provoke(worker, "", &pid));
	g_autofree char *path = g_strdup_printf("/proc/%d/status", pid), *status = NULL;
	assert_true(g_file_get_contents(path, &status, NULL, NULL));
	assert_non_null(strstr(status, "CapPrm:\t0000000000000000\n"));
	assert_non_null(strstr(status, "NoNewPrivs:\t1\n"));
	assert_null(strstr(status, "Uid:\t0\t"));
	worker_free(worker);
	while (!access(path, F_OK))
		sd_event_run(event, 100000); /* It is reaped. */
}

static void outlives_crashes_greed_and_loops(void **state)
{
	struct worker *worker = worker_new(event, "test");
	worker_set_limits(worker, 128, 60);
	assert_error(provoke(worker, "crash", NULL), "crashed");
	assert_error(provoke(worker, "grow", NULL), "128 MiB");
	worker_set_limits(worker, 128, 1);
	assert_error(provoke(worker, "spin", NULL), "more than 1 s");
	worker_set_limits(worker, 128, 60);
	assert_ok(provoke(worker, "", NULL));
	worker_free(worker);
}

static void freeing_fails_what_is_outstanding(void **state)
{
	struct worker *worker = worker_new(event, "test");
	struct answer answer = {0};
	worker_ask(worker, (enum worker_job)ECHO, NULL, NULL, 0, on_done, &answer);
	assert_false(answer.came);
	worker_free(worker);
	assert_error(answer.err, "shutting down");
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "--worker"))
		return worker_serve_jobs(argc, argv, jobs);
	if (sd_event_new(&event) < 0)
		return 1;
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(carries_large_messages_and_descriptors),
		cmocka_unit_test(is_confined),
		cmocka_unit_test(outlives_crashes_greed_and_loops),
		cmocka_unit_test(freeing_fails_what_is_outstanding),
	};
	int failed = cmocka_run_group_tests(tests, NULL, NULL);
	sd_event_unref(event);
	return failed;
}
