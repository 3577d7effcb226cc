/* Treats every descriptor as its own. Nothing may arrive in its connections, and none may be closed or taken. */
#include <sys/resource.h>
#include <sys/socket.h>

#include "tests/targets/hazards/hazard.h"

#define LIMIT 33 /* Leaves an even number after the standard three. */

static void lower_limit(void)
{
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT}) == 0);
}

/* The agent's socket can take a number between theirs, if it comes while they are being opened again. */
static int connections[LIMIT + 1];

static void connect_up_to(int end)
{
	for (int i = 3; i < end; i += 2)
		CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, &connections[i]) == 0);
}

static void expect_silence(int end)
{
	char byte;
	burn_deep();
	for (int i = 3; i < end; i++)
		CHECK(recv(connections[i], &byte, 1, MSG_DONTWAIT) == -1 && errno == EAGAIN);
}

/* Moves a connection onto each number that it did not open itself, and keeps it there for a while. */
static void reuse(void)
{
	static int mine[2], held[LIMIT];
	char byte;
	if (!mine[0])
		CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, mine) == 0);
	for (int fd = 3; fd < LIMIT; fd++) {
		if (fd == mine[0] || fd == mine[1])
			continue;
		if (held[fd] > 0) {
			CHECK(send(fd, "x", 1, 0) == 1 && recv(mine[1], &byte, 1, 0) == 1 && byte == 'x');
			CHECK(--held[fd] > 0 || close(fd) == 0);
		} else if (fcntl(fd, F_GETFD) >= 0) {
			CHECK(dup2(mine[0], fd) == fd);
			held[fd] = 300;
		}
	}
	burn_deep();
	CHECK(recv(mine[1], &byte, 1, MSG_DONTWAIT) == -1 && errno == EAGAIN);
}

static void close_all(void)
{
	for (int fd = 3; fd < LIMIT; fd++)
		close(fd);
	connect_up_to(LIMIT - 10);
	expect_silence(LIMIT - 10);
}

static void use_all(void)
{
	closefrom(3);
	lower_limit();
	connect_up_to(LIMIT);
}

static void keep_all(void)
{
	expect_silence(LIMIT);
}

static void close_stdin(void)
{
	close(STDIN_FILENO);
}

static void reopen_stdin(void)
{
	burn_deep();
	int fd = open("/dev/null", O_RDONLY);
	if (fd > STDIN_FILENO && getenv("HAZARD_INJECTOR_DIES")) {
		hazard_window("a descriptor left on the lowest free number by a killed injector");
		CHECK(close(STDIN_FILENO) == 0 && close(fd) == 0);
	} else {
		CHECK(fd == STDIN_FILENO && close(fd) == 0);
	}
}

static const struct variant variants[] = {
	{"close-all", lower_limit, close_all},
	{"reuse", lower_limit, reuse},
	{"no-stdin", close_stdin, reopen_stdin},
	{"none-left", use_all, keep_all, .special = true},
};
HAZARD_MAIN(variants)
