/* What clients have asked to have recorded. */
#include "daemon/service/roster.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/process.h"
#include "daemon/service/roster_file.h"
#include "daemon/service/ticker.h"

#define TICK_NS NS_PER_S
/* Long enough for the lease of a daemon that was killed to run out. */
#define RESUME_TRIES 30

struct roster {
	sd_event *event;
	struct recorder *recorder;
	uint32_t budget_ppm;
	GList *entries;
	char *path, *database; /* NULL while it is not being kept. */
	json_t *saved;
	uint64_t fingerprint; /* The recorder's, when they were saved. */
	bool save_failed;
	struct ticker *ticker;
};

enum entry_state {
	ENTRY_TO_RESUME,
	ENTRY_ATTACHING,
	ENTRY_RECORDING,
};

struct entry {
	struct roster *roster;
	struct roster_line line;
	enum entry_state state;
	struct attach_request asked; /* For the client's callbacks; zeroed when it is resumed. */
	int tries_left;
	GPtrArray *waiting; /* Requests. */
};

struct detaching {
	struct roster *roster;
	struct request *request;
};

static struct entry *entry_new(struct roster *roster, const struct roster_line *line)
{
	struct entry *entry = g_new(struct entry, 1);
	*entry = (struct entry){.roster = roster, .line = *line, .waiting = g_ptr_array_new()};
	roster->entries = g_list_append(roster->entries, entry);
	return entry;
}

static void add_followed(json_t *lines, const struct entry *entry, json_t *status)
{
	for (size_t i = 0; i < json_array_size(status); i++) {
		const json_t *recording = json_array_get(status, i);
		struct roster_line line = entry->line;
		struct process_stat stat;
		line.pid = (pid_t)json_integer_value(json_object_get(recording, "pid"));
		if (json_integer_value(json_object_get(recording, "root_pid")) != entry->line.pid ||
		    line.pid == entry->line.pid || !process_stat(line.pid, &stat))
			continue;
		line.start_ticks = stat.start_ticks;
		line.ticket = 0;
		json_array_append_new(lines, roster_line_to_json(&line));
	}
}

static void save(struct roster *roster)
{
	if (!roster->path)
		return;
	roster->fingerprint = recorder_fingerprint(roster->recorder);
	json_auto_t *status = roster->entries ? recorder_status(roster->recorder) : NULL;
	json_auto_t *lines = json_array();
	for (const GList *link = roster->entries; link; link = link->next) {
		const struct entry *entry = link->data;
		if (entry->state == ENTRY_RECORDING ? recorder_is_recording(roster->recorder, entry->line.pid)
						    : !entry->asked.begun)
			json_array_append_new(lines, roster_line_to_json(&entry->line));
		if (entry->state == ENTRY_RECORDING)
			add_followed(lines, entry, status);
	}
	if (!roster->save_failed && json_equal(lines, roster->saved))
		return;
	struct error *err = roster_file_write(roster->path, roster->database, lines);
	bool failed = err;
	log_error(roster->save_failed ? LOG_DEBUG : LOG_WARNING, error_wrap(err, "a restart would not resume"));
	roster->save_failed = failed;
	json_decref(roster->saved);
	roster->saved = TAKE(lines);
}

static void entry_end(void *context)
{
	struct entry *entry = context;
	entry->roster->entries = g_list_remove(entry->roster->entries, entry);
	save(entry->roster);
	for (size_t i = 0; i < entry->waiting->len; i++)
		request_finish(entry->waiting->pdata[i], NULL, NULL);
	g_ptr_array_unref(entry->waiting);
	g_free(entry);
}

static void on_may_exec(void *context)
{
	const struct entry *entry = context;
	entry->asked.may_exec(entry->asked.context);
}

static void on_tick(void *context);

static void start_ticking(struct roster *roster)
{
	if (roster->path && !roster->ticker)
		roster->ticker = ticker_new(roster->event, TICK_NS, on_tick, roster);
}

static void entry_began(struct entry *entry, int64_t recording_id)
{
	struct roster_line *line = &entry->line;
	entry->state = ENTRY_RECORDING;
	if (line->options.duration_ns && !line->deadline_ns)
		line->deadline_ns = clock_monotonic_ns() + line->options.duration_ns;
	save(entry->roster);
	start_ticking(entry->roster);
	log_about(LOG_INFO, line->pid, "%s %d for uid %u, as recording %" PRId64,
		  entry->asked.begun ? "attached to" : "resumed", line->pid, line->caller.uid, recording_id);
}

static void on_begun(void *context, const struct error *err, int64_t recording_id, json_t *warnings)
{
	struct entry *entry = context;
	bool resuming = !entry->asked.begun;
	if (!err)
		entry_began(entry, recording_id);
	if (!resuming)
		entry->asked.begun(entry->asked.context, err, recording_id, warnings);
	if (!err)
		return;
	if (resuming && error_kind(err) == ERROR_BUSY && entry->tries_left > 0) {
		entry->state = ENTRY_TO_RESUME;
		return;
	}
	log_about(resuming ? LOG_WARNING : LOG_INFO, entry->line.pid, "%s %d for uid %u: %s",
		  resuming ? "resume" : "attach to", entry->line.pid, entry->line.caller.uid, error_message(err));
	entry_end(entry);
}

static void entry_attach(struct entry *entry)
{
	entry->state = ENTRY_ATTACHING;
	struct attach_request attach = {
		.pid = entry->line.pid,
		.caller = entry->line.caller,
		.options = entry->line.options,
		.may_exec = entry->asked.may_exec ? on_may_exec : NULL,
		.begun = on_begun,
		.ended = entry_end,
		.context = entry,
	};
	recorder_attach(entry->roster->recorder, &attach);
}

static void entry_resume(struct entry *entry)
{
	struct roster_line *line = &entry->line;
	/* A followed process sits out the first turn, so that it may come with its parent again. */
	if (entry->tries_left-- == RESUME_TRIES && !line->ticket)
		return;
	if (line->deadline_ns)
		line->options.duration_ns = line->deadline_ns - clock_monotonic_ns();
	struct process_stat stat;
	if (!process_stat(line->pid, &stat) || stat.start_ticks != line->start_ticks || !stat.is_program ||
	    (line->deadline_ns && line->options.duration_ns <= 0) ||
	    recorder_is_recording(entry->roster->recorder, line->pid))
		entry_end(entry);
	else
		entry_attach(entry);
}

static void on_tick(void *context)
{
	struct roster *roster = context;
	for (GList *link = roster->entries, *next; link; link = next) {
		struct entry *entry = link->data;
		next = link->next;
		if (entry->state == ENTRY_TO_RESUME)
			entry_resume(entry);
	}
	if (roster->save_failed || !roster->entries || roster->fingerprint != recorder_fingerprint(roster->recorder))
		save(roster);
	if (!roster->entries)
		g_clear_pointer(&roster->ticker, ticker_free);
}

struct roster *roster_new(sd_event *event, struct recorder *recorder)
{
	struct roster *roster = g_new(struct roster, 1);
	*roster = (struct roster){.event = event, .recorder = recorder, .budget_ppm = OPTIONS_DEFAULT_BUDGET_PPM};
	return roster;
}

void roster_free(struct roster *roster)
{
	if (!roster)
		return;
	g_clear_pointer(&roster->path, g_free);
	while (roster->entries)
		entry_end(roster->entries->data);
	ticker_free(roster->ticker);
	json_decref(roster->saved);
	g_free(roster->database);
	g_free(roster);
}

void roster_set_budget(struct roster *roster, uint32_t budget_ppm)
{
	roster->budget_ppm = budget_ppm;
}

void roster_keep(struct roster *roster, const char *path, const char *database, bool resume)
{
	roster->path = g_strdup(path);
	roster->database = g_strdup(database);
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct roster_line));
	if (resume)
		log_error(LOG_WARNING, error_wrap(roster_file_read(path, database, lines), "resume"));
	for (size_t i = 0; i < lines->len; i++)
		entry_new(roster, &g_array_index(lines, struct roster_line, i))->tries_left = RESUME_TRIES;
	start_ticking(roster);
}

void roster_freeze(struct roster *roster)
{
	save(roster);
	g_clear_pointer(&roster->path, g_free);
	g_clear_pointer(&roster->ticker, ticker_free);
}

void roster_attach(struct roster *roster, const struct attach_request *attach, int64_t ticket)
{
	struct process_stat stat = {0};
	process_stat(attach->pid, &stat); /* If it is gone, the recorder says so. */
	struct roster_line line = {
		.ticket = ticket,
		.pid = attach->pid,
		.start_ticks = stat.start_ticks,
		.caller = attach->caller,
		.options = attach->options,
	};
	if (line.options.budget_ppm)
		line.options.budget_ppm = roster->budget_ppm;
	struct entry *entry = entry_new(roster, &line);
	entry->asked = *attach;
	entry_attach(entry);
}

static struct entry *entry_of(const struct roster *roster, int64_t ticket)
{
	for (const GList *link = roster->entries; link; link = link->next) {
		struct entry *entry = link->data;
		if (ticket && entry->line.ticket == ticket)
			return entry;
	}
	return NULL;
}

void roster_await(struct roster *roster, int64_t ticket, struct request *request)
{
	struct entry *entry = entry_of(roster, ticket);
	if (!entry) {
		request_finish(request, NULL, NULL);
		return;
	}
	for (size_t i = entry->waiting->len; i-- > 0;)
		if (request_is_abandoned(entry->waiting->pdata[i]))
			request_finish(g_ptr_array_remove_index(entry->waiting, i), NULL, NULL);
	g_ptr_array_add(entry->waiting, request);
}

static bool may_stop(const struct entry *entry, const struct request *request)
{
	return request_is_privileged(request) || request_caller(request)->uid == entry->line.caller.uid;
}

/* The recorder finds nothing to stop if all has ended and is only still being stored. */
static void on_released(UNUSED void *context, UNUSED const struct error *err)
{
}

struct error *roster_release(struct roster *roster, int64_t ticket, const char *reason, struct request *request)
{
	struct entry *entry = entry_of(roster, ticket);
	if (entry && !may_stop(entry, request))
		return error_new(ERROR_DENIED, "permission denied: another user started that recording");
	roster_await(roster, ticket, request);
	if (entry && entry->state == ENTRY_TO_RESUME)
		entry_end(entry);
	else if (entry)
		recorder_detach(roster->recorder, entry->line.pid, request_caller(request), reason, on_released, NULL);
	return NULL;
}

static void on_detached(void *context, const struct error *err)
{
	g_autofree struct detaching *detaching = context;
	save(detaching->roster);
	request_finish(detaching->request, err, NULL);
}

void roster_detach(struct roster *roster, pid_t pid, struct request *request)
{
	bool cancelled = false;
	for (GList *link = roster->entries, *next; link; link = next) {
		struct entry *entry = link->data;
		next = link->next;
		if (entry->state == ENTRY_TO_RESUME && (!pid || pid == entry->line.pid) && may_stop(entry, request)) {
			entry_end(entry);
			cancelled = true;
		}
	}
	if (pid && cancelled && !recorder_is_recording(roster->recorder, pid)) {
		request_finish(request, NULL, NULL);
		return;
	}
	struct detaching *detaching = g_new(struct detaching, 1);
	*detaching = (struct detaching){roster, request};
	recorder_detach(roster->recorder, pid, request_caller(request), "detached", on_detached, detaching);
}
