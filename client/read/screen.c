/* The terminal, taken over for a live view and always given back. */
#include "client/read/screen.h"

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "common/clock.h"

struct screen {
	int signals;
	bool has_keys;
	struct termios saved;
	sigset_t saved_mask;
};

/* The alternate screen, with no cursor and no wrapping. */
static void take_over(struct screen *screen)
{
	screen->has_keys = !tcgetattr(STDIN_FILENO, &screen->saved);
	struct termios raw = screen->saved;
	raw.c_lflag &= ~(ICANON | ECHO);
	raw.c_cc[VMIN] = 1;
	raw.c_cc[VTIME] = 0;
	if (screen->has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	fputs("\033[?1049h\033[?25l\033[?7l", stdout);
}

static void give_back(const struct screen *screen)
{
	fputs("\033[?7h\033[?25h\033[?1049l", stdout);
	fflush(stdout);
	if (screen->has_keys)
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &screen->saved);
}

struct error *screen_open(struct screen **ret)
{
	static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH, SIGTSTP};
	sigset_t mask;
	sigemptyset(&mask);
	for (size_t i = 0; i < G_N_ELEMENTS(handled); i++)
		sigaddset(&mask, handled[i]);
	int signals = signalfd(-1, &mask, SFD_CLOEXEC);
	if (signals < 0)
		return error_from_errno(errno, "watch for signals");
	struct screen *screen = *ret = g_new0(struct screen, 1);
	screen->signals = signals;
	sigprocmask(SIG_BLOCK, &mask, &screen->saved_mask);
	take_over(screen);
	return NULL;
}

void screen_close(struct screen *screen)
{
	if (!screen)
		return;
	give_back(screen);
	sigprocmask(SIG_SETMASK, &screen->saved_mask, NULL);
	close(screen->signals);
	g_free(screen);
}

void screen_size(unsigned *columns, unsigned *lines)
{
	struct winsize size = {0};
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	*columns = size.ws_col ?: 80;
	*lines = size.ws_row ?: 24;
}

void screen_draw(const char *text)
{
	unsigned columns, height;
	screen_size(&columns, &height);
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	char **line = lines;
	for (unsigned i = 1; i <= height; i++)
		printf("\033[%uH\033[K%s", i, *line ? *line++ : "");
	fflush(stdout);
}

static int take_signal(struct screen *screen)
{
	struct signalfd_siginfo info;
	if (read(screen->signals, &info, sizeof(info)) != sizeof(info))
		return SCREEN_QUIT;
	if (info.ssi_signo == SIGTSTP) {
		give_back(screen);
		raise(SIGSTOP);
		take_over(screen);
	}
	return info.ssi_signo == SIGTSTP || info.ssi_signo == SIGWINCH ? SCREEN_REDRAW : SCREEN_QUIT;
}

int screen_wait(struct screen *screen, int64_t deadline_ns)
{
	struct pollfd watched[] = {{screen->signals, POLLIN, 0}, {screen->has_keys ? STDIN_FILENO : -1, POLLIN, 0}};
	int64_t left_ms = (deadline_ns - clock_monotonic_ns()) / NS_PER_MS;
	int ready = poll(watched, G_N_ELEMENTS(watched), CLAMP(left_ms, 0, INT_MAX));
	if (ready <= 0)
		return ready ? SCREEN_REDRAW : SCREEN_TIMEOUT;
	if (watched[0].revents)
		return take_signal(screen);
	/* An arrow key is several bytes, of which the later ones must not be taken for letters. */
	unsigned char keys[16];
	return read(STDIN_FILENO, keys, sizeof(keys)) > 0 ? keys[0] : SCREEN_QUIT;
}
