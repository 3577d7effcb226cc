/* Uses <profd.h> in the way that its argument names. Modes that print "ready" wait for a line before they go on. */
#include <dlfcn.h>
#include <profd.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME static __attribute__((noinline))

static long cpu_us(void)
{
	struct timespec time;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

FRAME void spin(long rounds)
{
	for (unsigned long value = 1; rounds > 0; rounds--)
		__asm__ volatile("imul %0, %0" : "+r"(value));
}

FRAME void burn(long ms)
{
	for (long end = cpu_us() + ms * 1000; cpu_us() < end;)
		spin(200000);
}

FRAME void await_line(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

FRAME void inner(void)
{
	char text[] = "copied";
	profd_push_copy(text);
	text[0] = 'X';
	burn(200);
	profd_pop();
}

FRAME void outer(void)
{
	PROFD_SCOPE("first");
	profd_push("second");
	inner();
	profd_pop();
	burn(200);
}

FRAME void scopes(void)
{
	outer();
	burn(200);
}

FRAME void labels(void)
{
	profd_label("tenant", "a");
	for (long end = cpu_us() + 3000000; cpu_us() < end;) {
		for (int heavy = 0; heavy < 2; heavy++) {
			profd_label("route", heavy ? "/heavy" : "/light");
			spin(heavy ? 3 * 31337 : 31337);
		}
	}
	profd_label("route", NULL);
	burn(100);
}

static void *count_some(void *unused)
{
	for (int i = 0; i < 100000; i++)
		profd_count("requests", 2);
	return unused;
}

FRAME void events(void)
{
	profd_mark("start");
	profd_mark_stack("here");
	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, count_some, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	burn(200);
	profd_pause();
	profd_label("paused", "yes");
	burn(600);
	profd_label("paused", NULL);
	profd_resume();
	profd_count("requests", 1);
	kill(getpid(), SIGKILL);
}

/* All is said before the attach, and nothing after it. The child goes on with what it inherited. */
FRAME void early(void)
{
	profd_label("since", "before");
	profd_mark("unseen");
	PROFD_SCOPE("waiting");
	await_line();
	pid_t child = fork();
	burn(400);
	if (child)
		waitpid(child, NULL, 0);
}

static jmp_buf escape;

FRAME void leap(void)
{
	profd_push("abandoned");
	longjmp(escape, 1);
}

FRAME void forget_pop(void)
{
	profd_push("forgotten");
}

FRAME void nest(int depth) /* NOLINT(misc-no-recursion) */
{
	PROFD_SCOPE("deep");
	if (depth)
		nest(depth - 1);
	else
		burn(100);
}

FRAME void pop_too_many(void)
{
	profd_pop();
}

FRAME void after_misuse(void)
{
	PROFD_SCOPE("sound");
	pop_too_many();
	burn(200);
}

FRAME void misuse(void)
{
	for (int i = 0; i < 100; i++) {
		profd_pop();
		profd_resume();
		profd_task_end();
		if (!setjmp(escape))
			leap();
	}
	forget_pop();
	burn(100);
	nest(500);

	static char text[100000];
	for (size_t i = 0; i + 2 < sizeof(text); i += 2)
		memcpy(&text[i], "\xc3\xa9", 2); /* NOLINT(bugprone-not-null-terminated-result) */
	profd_label(text, text);
	profd_label("bytes", "\xff\"<b>\n");
	profd_label(NULL, NULL);
	for (char key[] = "a"; key[0] <= 'z'; key[0]++)
		profd_label(key, "x");
	profd_push_copy(text);
	profd_push(NULL);
	profd_mark(text);
	profd_mark(NULL);
	profd_count(NULL, 1);
	burn(100);
	profd_pop();
	profd_pop();
	after_misuse();
}

FRAME void called_back(void)
{
	PROFD_SCOPE("callback");
	burn(300);
}

/* The library has its own copy of the header, and no symbol in common with us. */
FRAME void library(const char *path)
{
	PROFD_SCOPE("program");
	void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	void (*enter)(void (*)(void)) = handle ? (void (*)(void (*)(void)))dlsym(handle, "library_enter") : NULL;
	if (!enter)
		exit(1);
	await_line();
	enter(called_back);
	dlclose(handle);
	burn(100);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t locked;

static void *hold_lock(void *unused)
{
	pthread_mutex_lock(&lock);
	pthread_barrier_wait(&locked);
	usleep(1500000);
	pthread_mutex_unlock(&lock);
	return unused;
}

FRAME void fast_tasks(void)
{
	for (int i = 0; i < 1000; i++) {
		profd_task_begin("fast");
		spin(50000);
		if (i % 20 == 0)
			usleep(500);
		profd_task_end();
	}
}

FRAME void slow_task(const char *cause)
{
	profd_label("cause", cause);
	profd_task_begin("slow");
	if (!strcmp(cause, "cpu")) {
		burn(1200);
	} else if (!strcmp(cause, "sleep")) {
		usleep(1200000);
	} else {
		pthread_mutex_lock(&lock);
		pthread_mutex_unlock(&lock);
	}
	profd_task_end();
	profd_label("cause", NULL);
}

FRAME void tasks(void)
{
	fast_tasks();
	slow_task("cpu");
	fast_tasks();
	slow_task("sleep");
	fast_tasks();
	pthread_t holder;
	pthread_barrier_init(&locked, NULL, 2);
	pthread_create(&holder, NULL, hold_lock, NULL);
	pthread_barrier_wait(&locked);
	slow_task("lock");
	pthread_join(holder, NULL);
	fast_tasks();
}

FRAME void hang(void)
{
	profd_label("user", "7");
	PROFD_SCOPE("reading");
	profd_task_begin("hanging");
	await_line();
	profd_task_end();
	getchar();
}

static void *leave_task_open(void *unused)
{
	profd_task_begin("left");
	usleep(200000);
	return unused;
}

/* A thread ends inside a short task, and later the process inside a long one. */
FRAME void cut_off(void)
{
	await_line();
	pthread_t thread;
	pthread_create(&thread, NULL, leave_task_open, NULL);
	pthread_join(thread, NULL);
	sleep(3);
	profd_task_begin("killed");
	usleep(1200000);
	kill(getpid(), SIGKILL);
}

FRAME void late(void)
{
	await_line();
	hang();
}

FRAME void spawn(void)
{
	profd_task_begin("spawn");
	if (!fork()) {
		usleep(1500000);
		_exit(0);
	}
	profd_task_end();
	wait(NULL);
}

static void *do_one_task(void *unused)
{
	profd_task_begin("brief");
	usleep(150000);
	profd_task_end();
	return unused;
}

/* Its first second is for the attach, which a child gets late. */
FRAME void brief(void)
{
	sleep(1);
	for (int i = 0; i < 10; i++) {
		pthread_t thread;
		pthread_create(&thread, NULL, do_one_task, NULL);
		pthread_join(thread, NULL);
	}
}

static void *serve_for_ever(void *unused)
{
	for (;;) {
		profd_task_begin("fast");
		usleep(1000);
		profd_count("requests", 1);
		profd_task_end();
	}
	return unused;
}

FRAME void serve(void)
{
	await_line();
	pthread_t thread;
	for (int i = 0; i < 4; i++)
		pthread_create(&thread, NULL, serve_for_ever, NULL);
	getchar();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {{"scopes", scopes},   {"labels", labels}, {"events", events}, {"early", early},
		     {"misuse", misuse},   {"tasks", tasks},   {"hang", hang},     {"serve", serve},
		     {"cut-off", cut_off}, {"late", late},     {"spawn", spawn},   {"brief", brief}};
	for (size_t i = 0; argc == 2 && i < sizeof(modes) / sizeof(*modes); i++)
		if (!strcmp(argv[1], modes[i].name))
			modes[i].run();
	if (argc == 3)
		library(argv[2]);
	return 0;
}
