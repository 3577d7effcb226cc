/* Nearly always in a call that a ptrace stop alone ends with EINTR. */
#include <sys/epoll.h>
#include <sys/ipc.h>
#include <sys/sem.h>
#include <sys/socket.h>

#include "tests/targets/hazards/uring.h"

/* An injector that is killed between its stop and its repair leaves the EINTR: a documented risk. */
#define CHECK_WAITS(condition) \
	while (!(condition)) { \
		if (errno != EINTR || !getenv("HAZARD_INJECTOR_DIES")) \
			hazard_fail(__FILE__, __LINE__, #condition); \
		hazard_window("EINTR from the stop of an injector that was then killed"); \
	}

static const struct timespec nap = {.tv_nsec = 5000000};
static int waited_on;
static sigset_t awaited;

static void open_epoll(void)
{
	waited_on = epoll_create1(0);
}

static void in_epoll_wait(void)
{
	struct epoll_event event;
	CHECK_WAITS(epoll_wait(waited_on, &event, 1, 5) == 0);
	burn();
}

static void block_usr1(void)
{
	sigaddset(&awaited, SIGUSR1);
	sigprocmask(SIG_BLOCK, &awaited, NULL);
}

static void in_sigtimedwait(void)
{
	CHECK_WAITS(sigtimedwait(&awaited, NULL, &nap) == -1 && errno == EAGAIN);
	burn();
}

/* In a namespace of its own, so that the semaphore ends with the process. */
static void open_semaphore(void)
{
	if (unshare(CLONE_NEWIPC) && unshare(CLONE_NEWUSER | CLONE_NEWIPC))
		hazard_skip("cannot make an IPC namespace");
	waited_on = semget(IPC_PRIVATE, 1, 0666);
	CHECK(waited_on >= 0);
}

static void in_semop(void)
{
	struct sembuf take = {.sem_op = -1};
	CHECK_WAITS(semtimedop(waited_on, &take, 1, &nap) == -1 && errno == EAGAIN);
	burn();
}

static void in_io_uring_enter(void)
{
	uring_queue_timeout(nap.tv_nsec);
	CHECK(uring_enter(1, 0) == 1);
	CHECK_WAITS(uring_enter(0, 1) == 0 && uring_reap());
	burn();
}

/* Much of its time is in the call, where a tick gives EINTR. From the first 'n' on, that is a fault. */
static void often_in_io_uring_enter(void)
{
	uring_queue_timeout(20000);
	CHECK(uring_enter(1, 0) == 1);
	while (uring_enter(0, 1))
		CHECK(errno == EINTR && !hazard_phase);
	CHECK(uring_reap());
}

static void open_socket(void)
{
	int ends[2];
	struct timeval timeout = {.tv_usec = 5000};
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0);
	waited_on = ends[0];
}

static void in_recv(void)
{
	char byte;
	CHECK_WAITS(recv(waited_on, &byte, 1, 0) == -1 && errno == EAGAIN);
	burn();
}

static void in_read(void)
{
	char byte;
	CHECK_WAITS(read(waited_on, &byte, 1) == -1 && errno == EAGAIN);
	burn();
}

static void *serve_beside(void *unused)
{
	hazard_ready();
	hazard_serve(doze);
}

/* The main thread waits for an hour, which a stop would start again. The test watches that it never wakes. */
static void wait_long_beside_a_sleeper(void)
{
	pthread_t thread;
	struct epoll_event event;
	start_worker(doze);
	CHECK(pthread_create(&thread, NULL, serve_beside, NULL) == 0);
	epoll_wait(epoll_create1(0), &event, 1, 3600 * 1000);
	CHECK(!"the long wait goes on");
}

static const struct variant variants[] = {
	{"epoll_wait", open_epoll, in_epoll_wait},
	{"sigtimedwait", block_usr1, in_sigtimedwait},
	{"semop", open_semaphore, in_semop},
	{"io_uring_enter", uring_open, in_io_uring_enter},
	{"recv-timeout", open_socket, in_recv},
	{"read-timeout", open_socket, in_read},
	{"io_uring-often", uring_open, often_in_io_uring_enter, .special = true},
	{"long-timeout", wait_long_beside_a_sleeper, .special = true},
};
HAZARD_MAIN(variants)
