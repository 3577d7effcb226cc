/*
 * Threads and processes that wait for each other in known places, and check that no call fails or returns early.
 * The argument picks the scene. SIGUSR1 has the convoy print how much waiting each of its sections has caused since the
 * last.
 */
#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <linux/futex.h>
#include <mutex>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <profd.h>

#define KEEP extern "C" __attribute__((noipa))

static void check(bool is_fine, const char *what)
{
	if (!is_fine) {
		printf("disturbed: %s: %s\n", what, strerror(errno));
		fflush(stdout);
	}
}

static long long now_us(clockid_t clock = CLOCK_MONOTONIC)
{
	timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static void sleep_us(long us)
{
	timespec duration = {us / 1000000, us % 1000000 * 1000};
	long long start = now_us();
	check(!nanosleep(&duration, nullptr) && now_us() - start >= us, "nanosleep");
}

static void compute_us(long us)
{
	static thread_local volatile long sink;
	for (long long end = now_us(CLOCK_THREAD_CPUTIME_ID) + us; now_us(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 2000; i++)
			sink = sink + 1;
}

[[noreturn]] static void sleep_for_ever()
{
	for (;;)
		sleep_us(3600 * 1000000L);
}

static pthread_t start(const char *name, void (*run)())
{
	pthread_t thread;
	pthread_create(
		&thread, nullptr,
		[](void *function) -> void * {
			reinterpret_cast<void (*)()>(function)();
			return nullptr;
		},
		reinterpret_cast<void *>(run));
	pthread_setname_np(thread, name);
	return thread;
}

static void start_process(const char *name, void (*run)())
{
	if (fork())
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, name);
	run();
	_exit(0);
}

/* Returns when every holder of the scene has taken its resource. */
static std::atomic<int> *untaken;
static void await_holders()
{
	while (*untaken)
		sleep_us(1000);
}

[[noreturn]] static void hold()
{
	--*untaken;
	sleep_for_ever();
}

/* A convoy: one section sleeps under the lock, and the other computes. */
static std::mutex convoy_lock;
static long section_us = 1500; /* Of the one that computes. The other takes twice as long. */
static std::atomic<long long> queued_at_us[64]; /* For each thread; 0 while it is not waiting. */
static std::atomic<int> convoy_threads;
static std::atomic<long long> flush_caused_us, index_caused_us;

KEEP void flush_log()
{
	sleep_us(2 * section_us);
}

KEEP void update_index()
{
	compute_us(section_us);
}

KEEP void parse_request()
{
	compute_us(1000);
}

static void under_lock(void (*section)(), std::atomic<long long> *caused_us)
{
	static thread_local int own = convoy_threads++;
	queued_at_us[own] = now_us();
	std::lock_guard<std::mutex> guard(convoy_lock);
	queued_at_us[own] = 0;
	long long start_us = now_us();
	section();
	long long end_us = now_us();
	for (long long since_us : queued_at_us)
		*caused_us += since_us ? end_us - std::max(since_us, start_us) : 0;
}

KEEP void serve_requests()
{
	for (;;) {
		parse_request();
		if (random() % 2)
			under_lock(flush_log, &flush_caused_us);
		else
			under_lock(update_index, &index_caused_us);
	}
}

/* Rapid hand-overs. Each team has a lock of its own, and does the same things inside and outside it. */
static pthread_mutex_t red_lock = PTHREAD_MUTEX_INITIALIZER, blue_lock = PTHREAD_MUTEX_INITIALIZER;

static void potter()
{
	if (random() % 4)
		compute_us(random() % 40);
	else
		sleep_us(random() % 400);
}

#define TEAM(colour) \
	KEEP void colour##_inside() \
	{ \
		potter(); \
	} \
	KEEP void colour##_outside() \
	{ \
		potter(); \
	} \
	KEEP void colour##_team() \
	{ \
		for (;;) { \
			check(!pthread_mutex_lock(&colour##_lock), "pthread_mutex_lock"); \
			colour##_inside(); \
			pthread_mutex_unlock(&colour##_lock); \
			colour##_outside(); \
		} \
	}
TEAM(red)
TEAM(blue)

/* Each defines holds_NAME, which takes the resource and sleeps, and wants_NAME, which waits for it for ever. */
#define PAIR(name, take, want) \
	KEEP void holds_##name() \
	{ \
		take; \
		hold(); \
	} \
	KEEP void wants_##name() \
	{ \
		await_holders(); \
		want; \
		check(false, #name); \
	}

static pthread_mutex_t plain, robust, inheriting, timed, *shared, first, second, left, right;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER, read_held = PTHREAD_RWLOCK_INITIALIZER;
static pthread_t joined;
static const timespec far_off = {1L << 33, 0};

/* It waits just as a mutex does, and has a thread's id where a mutex has its owner. */
static struct alignas(8) {
	int futex, unused, tid;
} decoy = {2, 0, 0};

PAIR(mutex, pthread_mutex_lock(&plain), pthread_mutex_lock(&plain))
PAIR(robust, pthread_mutex_lock(&robust), pthread_mutex_lock(&robust))
PAIR(inheriting, pthread_mutex_lock(&inheriting), pthread_mutex_lock(&inheriting))
PAIR(timed, pthread_mutex_lock(&timed), pthread_mutex_timedlock(&timed, &far_off))
PAIR(writing, pthread_rwlock_wrlock(&rwlock), pthread_rwlock_wrlock(&rwlock))
PAIR(reading, (void)0, pthread_rwlock_rdlock(&rwlock))
PAIR(readers, pthread_rwlock_rdlock(&read_held), pthread_rwlock_wrlock(&read_held))
PAIR(join, (void)0, pthread_join(joined, nullptr))
PAIR(decoy, decoy.tid = gettid(), syscall(SYS_futex, &decoy.futex, FUTEX_WAIT_PRIVATE, 2, nullptr))
PAIR(chain, pthread_mutex_lock(&first), pthread_mutex_lock(&second))

static void cross(pthread_mutex_t *own, pthread_mutex_t *other)
{
	pthread_mutex_lock(own);
	--*untaken;
	await_holders();
	pthread_mutex_lock(other);
	check(false, "a deadlock");
}

KEEP void in_the_middle()
{
	cross(&second, &first);
}

KEEP void left_then_right()
{
	cross(&left, &right);
}

KEEP void right_then_left()
{
	cross(&right, &left);
}

#define START_PAIR(how, name) (how("h-" #name, holds_##name), how("w-" #name, wants_##name))

static void start_threads()
{
	pthread_mutexattr_t with_robust, with_inherit;
	pthread_mutexattr_init(&with_robust);
	pthread_mutexattr_setrobust(&with_robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust, &with_robust);
	pthread_mutexattr_init(&with_inherit);
	pthread_mutexattr_setprotocol(&with_inherit, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&inheriting, &with_inherit);
	*untaken = 13;
	joined = start("h-join", holds_join);
	start("w-join", wants_join);
	START_PAIR(start, mutex);
	START_PAIR(start, robust);
	START_PAIR(start, inheriting);
	START_PAIR(start, timed);
	START_PAIR(start, writing);
	START_PAIR(start, reading);
	START_PAIR(start, readers);
	START_PAIR(start, decoy);
	START_PAIR(start, chain);
	start("middle", in_the_middle);
	start("left", left_then_right);
	start("right", right_then_left);
}

/* Each process opens the file for itself. */
static int lock_file(const char *name, int command)
{
	struct flock whole = {};
	whole.l_type = F_WRLCK;
	int fd = open(name, O_RDWR | O_CREAT, 0666);
	return command ? fcntl(fd, command, &whole) : flock(fd, LOCK_EX);
}

static int ends[2];
static char byte;

static void read_when_ready(int fd)
{
	pollfd polled = {fd, POLLIN, 0};
	poll(&polled, 1, -1);
}

static void fill(int fd)
{
	static char block[4096];
	/* profd does not stop a thread that is in a write, so it needs another to attach through. */
	start("spare", sleep_for_ever);
	while (write(fd, block, sizeof(block)) == sizeof(block)) {
	}
}

PAIR(shared, pthread_mutex_lock(shared), pthread_mutex_lock(shared))
PAIR(flock, lock_file("flock.lock", 0), lock_file("flock.lock", 0))
PAIR(posix, lock_file("posix.lock", F_SETLKW), lock_file("posix.lock", F_SETLKW))
PAIR(ofd, lock_file("ofd.lock", F_OFD_SETLKW), lock_file("ofd.lock", F_OFD_SETLKW))
PAIR(pipe, close(ends[0]), (close(ends[1]), (void)!read(ends[0], &byte, 1)))
PAIR(full, close(ends[1]), (close(ends[0]), fill(ends[1])))
PAIR(local, close(ends[0]), (close(ends[1]), recv(ends[0], &byte, 1, 0)))
PAIR(tcp, close(ends[0]), (close(ends[1]), read_when_ready(ends[0])))

static void close_ends()
{
	close(ends[0]);
	close(ends[1]);
}

static void connect_ends()
{
	sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
	auto *generic = reinterpret_cast<sockaddr *>(&address);
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	ends[0] = socket(AF_INET, SOCK_STREAM, 0);
	check(!bind(listener, generic, size) && !listen(listener, 1) && !getsockname(listener, generic, &size) &&
		      !connect(ends[0], generic, size),
	      "connect");
	ends[1] = accept(listener, nullptr, nullptr);
	close(listener);
}

static void *map_shared()
{
	return mmap(nullptr, 256, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void start_processes()
{
	pthread_mutexattr_t with_sharing;
	pthread_mutexattr_init(&with_sharing);
	pthread_mutexattr_setpshared(&with_sharing, PTHREAD_PROCESS_SHARED);
	shared = static_cast<pthread_mutex_t *>(map_shared());
	pthread_mutex_init(shared, &with_sharing);
	*untaken = 8;
	START_PAIR(start_process, shared);
	START_PAIR(start_process, flock);
	START_PAIR(start_process, posix);
	START_PAIR(start_process, ofd);
	check(!pipe(ends), "pipe");
	START_PAIR(start_process, pipe);
	close_ends();
	check(!pipe(ends), "pipe");
	START_PAIR(start_process, full);
	close_ends();
	check(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
	START_PAIR(start_process, local);
	close_ends();
	connect_ends();
	START_PAIR(start_process, tcp);
	close_ends();
}

/* A task that is slow because another thread sleeps while it has the lock. */
KEEP void write_checkpoint()
{
	for (;; sleep_us(20000)) {
		std::lock_guard<std::mutex> guard(convoy_lock);
		sleep_us(400000);
	}
}

KEEP void handle_request()
{
	for (;; sleep_us(50000)) {
		profd_task_begin("request");
		convoy_lock.lock();
		convoy_lock.unlock();
		profd_task_end();
	}
}

static void start_scene(const char *scene, int count)
{
	if (!strcmp(scene, "convoy") || !strcmp(scene, "slow-convoy")) {
		section_us *= strcmp(scene, "convoy") ? 4 : 1;
		while (count--)
			start("worker", serve_requests);
	} else if (!strcmp(scene, "handover")) {
		while (count--) {
			start("red", red_team);
			start("blue", blue_team);
		}
	} else if (!strcmp(scene, "threads")) {
		start_threads();
	} else if (!strcmp(scene, "processes")) {
		start_processes();
	} else if (!strcmp(scene, "stall")) {
		start("checkpointer", write_checkpoint);
		start("handler", handle_request);
	} else if (!strcmp(scene, "wants-flock")) {
		start("w-flock", wants_flock);
	} else {
		*untaken = 1;
		start_process("h-flock", holds_flock);
	}
}

int main(int argc, char **argv)
{
	sigset_t asked;
	sigemptyset(&asked);
	sigaddset(&asked, SIGUSR1);
	sigprocmask(SIG_BLOCK, &asked, nullptr);
	untaken = new (map_shared()) std::atomic<int>(0);
	start_scene(argv[1], argc > 2 ? atoi(argv[2]) : 4);
	await_holders();
	puts("ready");
	for (;;) {
		fflush(stdout);
		if (sigwaitinfo(&asked, nullptr) == SIGUSR1)
			printf("caused %lld %lld\n", flush_caused_us.exchange(0), index_caused_us.exchange(0));
	}
}
