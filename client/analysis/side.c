/* One side of a comparison, from the words that name it. */
#include "client/analysis/side.h"

#include <stdlib.h>
#include <string.h>

#include "client/analysis/recorded.h"
#include "common/clock.h"
#include "common/when.h"
#include "db/read/sums.h"

/* How far from its marker a snapshot can be. */
#define SNAPSHOT_REACH_NS (5 * NS_PER_S)

struct moment {
	int64_t time_ns; /* 0 if there is none. */
	int64_t recording;
};

/* The last marker of that name, or with skip the one so many before it. */
static struct error *find_marker(struct source *source, const struct selector *base, const char *name, unsigned skip,
				 struct moment *ret)
{
	CLEANUP(profile_free) struct profile *profile = NULL;
	TRY(source_load(source, base, PROFILE_MARKERS, &profile));
	*ret = (struct moment){0};
	for (size_t i = profile->markers->len; i-- && !ret->time_ns;) {
		const struct profile_marker *marker = PROFILE_AT(profile, marker, i);
		if (!g_strcmp0(marker->name, name) && !skip--)
			*ret = (struct moment){marker->time_ns, PROFILE_AT(profile, recording, marker->recording)->id};
	}
	return NULL;
}

/* One end of a range. It stays as it is if text is empty. */
static struct error *read_end(struct source *source, const struct selector *base, const char *text, int64_t since_ns,
			      int64_t *time_ns)
{
	if (!*text)
		return NULL;
	CLEANUP(error_free) struct error *err = when_parse_end(text, clock_unix_ns(), since_ns, time_ns);
	if (!err)
		return NULL;
	struct moment marker;
	TRY(find_marker(source, base, text, 0, &marker));
	*time_ns = marker.time_ns;
	return marker.time_ns ? NULL
			      : error_new(ERROR_USAGE, "%s; nor is it a marker of the selected recordings",
					  error_message(err));
}

static struct error *choose_range(struct source *source, const struct selector *base, const char *text,
				  struct side *side)
{
	struct selector *selector = side->selector;
	g_auto(GStrv) ends = g_strsplit(text, "..", 2);
	TRY(read_end(source, base, g_strstrip(ends[0]), 0, &selector->since_ns));
	TRY(read_end(source, base, g_strstrip(ends[1]), selector->since_ns, &selector->until_ns));
	if (selector->until_ns && selector->until_ns <= selector->since_ns)
		return error_new(ERROR_USAGE, "'%s' ends before it starts", text);
	side->name = g_strdup(text);
	side->is_range = true;
	return NULL;
}

static struct error *choose_snapshot(struct source *source, struct moment marker, const char *name, struct side *side)
{
	struct selector *selector = side->selector;
	if (selector->kind != SELECT_DEFAULT && selector->kind != SELECT_LIVE)
		return error_new(ERROR_USAGE,
				 "a marker alone stands for live memory; for the time before or after it, write '..%s' "
				 "or '%s..'",
				 name, name);
	selector->kind = SELECT_LIVE;
	selector->recording = marker.recording;
	selector->since_ns = marker.time_ns - SNAPSHOT_REACH_NS;
	selector->until_ns = marker.time_ns + SNAPSHOT_REACH_NS;
	CLEANUP(profile_free) struct profile *near = NULL;
	TRY(source_load(source, selector, PROFILE_ROWS | PROFILE_TIMES, &near));
	int64_t nearest_ns = 0;
	for (size_t i = 0; i < near->snapshots->len; i++) {
		const struct profile_snapshot *snapshot = PROFILE_AT(near, snapshot, i);
		const struct profile_recording *recording = PROFILE_AT(near, recording, snapshot->recording);
		if (recording->id == marker.recording &&
		    llabs(snapshot->time_ns - marker.time_ns) < llabs(nearest_ns - marker.time_ns)) {
			nearest_ns = snapshot->time_ns;
			selector->pid = recording->pid;
		}
	}
	if (!nearest_ns)
		return error_new(ERROR_NOT_FOUND,
				 "marker '%s' has no heap snapshot: that needs a recording made with --heap", name);
	selector->since_ns = nearest_ns - NS_PER_US;
	selector->until_ns = nearest_ns + NS_PER_US;
	side->name = g_strconcat("marker ", name, NULL);
	return NULL;
}

static struct error *choose(struct source *source, const struct selector *base, const char *text, unsigned skip,
			    struct side *side)
{
	struct selector revision = *base;
	revision.revision = (char *)text;
	CLEANUP(profile_free) struct profile *found = NULL;
	TRY(source_load(source, &revision, 0, &found));
	side->selector = selector_copy(found->recordings->len ? &revision : base);
	if (found->recordings->len) {
		side->name = g_strconcat("revision ", text, NULL);
		return NULL;
	}
	if (strstr(text, ".."))
		return choose_range(source, base, text, side);
	struct moment marker;
	TRY(find_marker(source, base, text, skip, &marker));
	if (marker.time_ns)
		return choose_snapshot(source, marker, text, side);
	int64_t time_ns = 0;
	error_free(when_parse(text, clock_unix_ns(), &time_ns));
	if (!time_ns || base->kind != SELECT_LIVE)
		return error_new(
			ERROR_NOT_FOUND,
			"'%s' is not a revision or marker of the selected recordings, nor a range like 03:00..04:00",
			text);
	side->name = g_strdup(text);
	side->selector->until_ns = time_ns + NS_PER_US;
	return NULL;
}

/* Live memory is that of the processes that were alive together at the end, not of all that ever were. */
static struct error *narrow_to_survivors(struct source *source, struct selector *selector)
{
	CLEANUP(profile_free) struct profile *last = NULL;
	TRY(source_load(source, selector, PROFILE_ROWS, &last));
	int64_t since_ns = last->to_ns;
	for (size_t i = 0; i < last->snapshots->len; i++)
		if (profile_recording_end(PROFILE_AT(last, recording, PROFILE_AT(last, snapshot, i)->recording)) >=
		    last->to_ns - SNAPSHOT_REACH_NS)
			since_ns = MIN(since_ns, PROFILE_AT(last, snapshot, i)->time_ns);
	selector->since_ns = MAX(selector->since_ns, since_ns - NS_PER_US);
	return NULL;
}

static struct error *count_counter(struct source *source, struct side *side, const char *counter, struct stretch range)
{
	struct selector covered = *side->selector;
	covered.since_ns = range.from_ns;
	/* A recording's last counts are stored as it ends. */
	covered.until_ns = covered.until_ns ? MAX(covered.until_ns, range.to_ns) : 0;
	CLEANUP(profile_free) struct profile *profile = NULL;
	TRY(source_load(source, &covered, PROFILE_COUNTERS, &profile));
	const char *other = NULL;
	side->divisor = 0;
	for (size_t i = 0; i < profile->markers->len; i++) {
		const struct profile_marker *marker = PROFILE_AT(profile, marker, i);
		if (!g_strcmp0(marker->name, counter))
			side->divisor += marker->value;
		else
			other = marker->name;
	}
	if (side->divisor > 0)
		return NULL;
	if (other)
		return error_new(ERROR_NOT_FOUND, "%s did not count '%s', but did count '%s'", side->name, counter,
				 other);
	return error_new(ERROR_NOT_FOUND, "%s did not count '%s': programs count with profd_count()", side->name,
			 counter);
}

static struct error *load(struct source *source, struct side *side, const char *counter)
{
	bool live = side->selector->kind == SELECT_LIVE;
	if (live)
		TRY(narrow_to_survivors(source, side->selector));
	TRY(source_load(source, side->selector, PROFILE_TOTALS, &side->profile));
	struct stretch range = recorded_range(side->profile, side->selector);
	side->divisor = live ? 1 : recorded_host_seconds(side->profile, range);
	if (live && !side->profile->to_ns)
		return error_new(ERROR_NOT_FOUND, "%s has no heap snapshot", side->name);
	if (!side->divisor)
		return error_new(ERROR_NOT_FOUND, "no time was recorded in %s", side->name);
	return counter ? count_counter(source, side, counter, range) : NULL;
}

struct error *sides_load(struct source *source, const struct selector *base, const char *before, const char *after,
			 const char *counter, struct sides **ret)
{
	if (base->revision && !strstr(before, "..") && !strstr(after, "..") && base->kind != SELECT_LIVE)
		return error_new(ERROR_USAGE, "--revision can narrow ranges of time, but not two revisions");
	CLEANUP(sides_free) struct sides *sides = g_new0(struct sides, 1);
	/* One name twice means its last two markers. */
	TRY(error_wrap(choose(source, base, before, !strcmp(before, after), &sides->before), "--before"));
	TRY(error_wrap(choose(source, base, after, 0, &sides->after), "--after"));
	struct selector *first = sides->before.selector, *second = sides->after.selector;
	first->kind = second->kind = MAX(first->kind, second->kind);
	TRY(error_wrap(source_resolve(source, first), "--before"));
	TRY(error_wrap(source_resolve(source, second), "--after"));
	if (first->kind != second->kind)
		return error_new(ERROR_USAGE,
				 "one side was recorded as %s time and the other as %s time; choose with --kind",
				 select_kind_name(first->kind), select_kind_name(second->kind));
	if (counter && first->kind == SELECT_LIVE)
		return error_new(ERROR_USAGE, "--per does not apply to live memory");
	TRY(load(source, &sides->before, counter));
	TRY(load(source, &sides->after, counter));
	*ret = TAKE(sides);
	return NULL;
}

static void side_clear(struct side *side)
{
	g_free(side->name);
	selector_free(side->selector);
	profile_free(side->profile);
}

void sides_free(struct sides *sides)
{
	if (!sides)
		return;
	side_clear(&sides->before);
	side_clear(&sides->after);
	g_free(sides);
}
