/* One thread as the reader follows it from look to look. */
#include "daemon/wait/watched.h"

#include <fcntl.h>

#include "common/clock.h"

#define KNOWN_SITES 16
#define IDLE_AFTER_NS (200 * NS_PER_MS)
/* A stack can be incomplete only because its modules were not known yet, so it is read again, ever less often. */
#define FIRST_RETRY_NS (100 * NS_PER_MS)
#define LAST_RETRY_NS (60 * NS_PER_S)
/* Descriptors kept open for all targets together; other threads pay for an open at each look. */
#define MAX_OPEN_FILES 4096

static atomic_int open_files;

struct watched {
	pid_t tid;
	int schedule_fd, stat_fd; /* The second only while it is active. */
	bool has_ledger;
	struct ledger ledger;
	int64_t ran_ns, retry_ns, note_version;
	struct stretch waiting; /* How it was blocked at the last look; state is NULL if it was not. */
	struct site *sites[KNOWN_SITES]; /* The latest first. */
};

struct stretch stretch_copy(const struct stretch *stretch)
{
	if (stretch->site)
		site_ref(stretch->site);
	if (stretch->note)
		g_bytes_ref(stretch->note);
	return *stretch;
}

void stretch_clear(struct stretch *stretch)
{
	g_clear_pointer(&stretch->site, site_unref);
	g_clear_pointer(&stretch->note, g_bytes_unref);
	stretch->state = NULL;
}

struct watched *watched_new(pid_t tid)
{
	struct watched *watched = g_new(struct watched, 1);
	*watched = (struct watched){
		.tid = tid, .schedule_fd = -1, .stat_fd = -1, .retry_ns = FIRST_RETRY_NS, .waiting.tid = tid};
	return watched;
}

static void open_file(const struct watched *watched, const struct round *round, const char *name, int *fd)
{
	if (*fd >= 0)
		return;
	*fd = proc_open_file(round->proc_fd, watched->tid, name, O_RDONLY);
	open_files += *fd >= 0;
}

static void close_file(int *fd)
{
	if (*fd >= 0)
		open_files--;
	fd_close(TAKE_FD(*fd));
}

void watched_free(struct watched *watched)
{
	close_file(&watched->schedule_fd);
	close_file(&watched->stat_fd);
	stretch_clear(&watched->waiting);
	for (size_t i = 0; i < KNOWN_SITES; i++)
		site_unref(watched->sites[i]);
	g_free(watched);
}

pid_t watched_tid(const struct watched *watched)
{
	return watched->tid;
}

static bool read_schedule(struct watched *watched, const struct round *round, struct schedule *ret)
{
	open_file(watched, round, "schedstat", &watched->schedule_fd);
	bool alive = look_at_schedule(watched->schedule_fd, ret);
	if (open_files > MAX_OPEN_FILES)
		close_file(&watched->schedule_fd);
	return alive;
}

static bool is_due_again(const struct watched *watched, const struct site *site, int64_t now_ns)
{
	return site && atomic_load(&site->is_unwound) && !site->complete &&
	       now_ns - site->seen_ns > (site->is_cut_short ? FIRST_RETRY_NS : watched->retry_ns);
}

/* Returns a reference. */
static struct site *find_site(struct watched *watched, struct round *round, const struct proc_call *call,
			      int64_t now_ns)
{
	size_t i = 0;
	bool found = false;
	for (; i < KNOWN_SITES && watched->sites[i] && !found; i++)
		found = site_matches(watched->sites[i], watched->tid, call);
	i = found ? i - 1 : MIN(i, KNOWN_SITES - 1);
	struct site *site = watched->sites[i];
	bool again = found && is_due_again(watched, site, now_ns);
	if (!found || again) {
		if (again)
			watched->retry_ns = MIN(2 * watched->retry_ns, LAST_RETRY_NS);
		site_unref(site);
		site = site_new(watched->tid, call, now_ns, MIN(LOOK_MAX_STACK, round->copy_allowance));
		round->copy_allowance -= g_bytes_get_size(site->stack);
	}
	memmove(watched->sites + 1, watched->sites, i * sizeof(*watched->sites));
	watched->sites[0] = site;
	if (!found || again)
		g_ptr_array_add(round->new_sites, site_ref(site));
	return site_ref(site);
}

/* Fills in how it waits now, if it does. False if it has ended. */
static bool observe(struct watched *watched, struct round *round, const struct schedule *before, int64_t now_ns,
		    struct stretch *seen)
{
	struct look look;
	open_file(watched, round, "stat", &watched->stat_fd);
	CLEANUP(error_free) struct error *err = look_at_thread(round->proc_fd, watched->tid, watched->stat_fd, &look);
	/* Not for a first look, as most threads then stay idle. */
	if (open_files > MAX_OPEN_FILES || watched->ledger.time_ns == now_ns)
		close_file(&watched->stat_fd);
	if (err && error_kind(err) != ERROR_GONE && !round->refusal)
		round->refusal = error_copy(err);
	if (err)
		return false;
	g_strlcpy(seen->name, look.name, sizeof(seen->name));
	watched->note_version = round->note_version;
	seen->note = round->note ? round->note(round->context, watched->tid) : NULL;
	if (!look.state)
		return true;
	seen->site = find_site(watched, round, &look.call, now_ns);
	struct schedule after;
	if (!read_schedule(watched, round, &after))
		return false;
	if (!schedule_has_moved(before, &after)) {
		seen->state = look.state;
	} else if (seen->site->seen_ns == now_ns) {
		/* It ran while its stack was being copied. */
		g_ptr_array_remove_index(round->new_sites, round->new_sites->len - 1);
		site_unref(watched->sites[0]);
		memmove(watched->sites, watched->sites + 1, (KNOWN_SITES - 1) * sizeof(*watched->sites));
		watched->sites[KNOWN_SITES - 1] = NULL;
	}
	return true;
}

static void book(struct round *round, const struct stretch *how, int64_t end_ns, int64_t duration_ns, bool runnable)
{
	if (duration_ns <= 0)
		return;
	struct stretch stretch = stretch_copy(how);
	if (runnable) {
		stretch.state = "runnable";
		g_clear_pointer(&stretch.site, site_unref);
	}
	stretch.end_ns = end_ns;
	stretch.duration_ns = duration_ns;
	g_array_append_val(round->stretches, stretch);
}

static void book_interval(struct watched *watched, struct round *round, const struct schedule *schedule,
			  const struct stretch *seen, int64_t now_ns)
{
	int64_t last_ns = watched->ledger.time_ns;
	struct booking booking = ledger_update(&watched->ledger, now_ns, *schedule, seen->state);
	if (seen == &watched->waiting) {
		booking.blocked_ns += booking.earlier_blocked_ns;
		booking.earlier_blocked_ns = 0;
	}
	struct stretch earlier = watched->waiting;
	earlier.has_guessed_end = true;
	book(round, &earlier, MIN(last_ns + booking.earlier_blocked_ns, now_ns), booking.earlier_blocked_ns, false);
	book(round, seen, MAX(now_ns - booking.blocked_ns, last_ns), booking.runnable_ns, true);
	book(round, seen, now_ns, booking.blocked_ns, false);
}

enum watched_verdict watched_look(struct watched *watched, struct round *round)
{
	struct schedule schedule;
	if (!read_schedule(watched, round, &schedule))
		return WATCHED_ENDED;
	int64_t now_ns = clock_monotonic_ns();
	/* Counts that fall are those of a new thread with the same number. */
	if (!watched->has_ledger || schedule.cpu_ns < watched->ledger.schedule.cpu_ns) {
		watched->ledger = ledger_open(now_ns, schedule);
		watched->has_ledger = true;
		stretch_clear(&watched->waiting);
	}
	bool still_waits = watched->waiting.state && !schedule_has_moved(&watched->ledger.schedule, &schedule);
	if (!still_waits)
		watched->ran_ns = now_ns;
	if (still_waits && watched->note_version == round->note_version &&
	    !is_due_again(watched, watched->waiting.site, now_ns)) {
		watched->waiting.is_idle = now_ns - watched->ran_ns > IDLE_AFTER_NS;
		book_interval(watched, round, &schedule, &watched->waiting, now_ns);
		if (!watched->waiting.is_idle)
			return WATCHED_ACTIVE;
		close_file(&watched->stat_fd);
		return WATCHED_IDLE;
	}
	struct stretch seen = {.tid = watched->tid};
	if (!observe(watched, round, &schedule, now_ns, &seen)) {
		stretch_clear(&seen);
		return WATCHED_ENDED;
	}
	book_interval(watched, round, &schedule, &seen, now_ns);
	stretch_clear(&watched->waiting);
	watched->waiting = seen;
	return WATCHED_ACTIVE;
}
