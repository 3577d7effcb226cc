/* Holds what a memory report explains against the RSS that the kernel reported. */
#include "client/growth.h"

#include <math.h>

#include "common/clock.h"
#include "common/units.h"
#include "db/read/sums.h"

/* A part that is smaller than both of these is not worth a mention. */
#define MENTIONED_BYTES (1 << 20)
#define MENTIONED_SHARE 0.03
/* How far the estimate of live bytes may be off by chance. */
#define STANDARD_ERRORS 3

static void footprint_add(struct footprint *sum, const struct footprint *part)
{
	int64_t *sums[] = FOOTPRINT_SIZES(*sum);
	const int64_t *parts[] = FOOTPRINT_SIZES(*part);
	for (size_t i = 0; i < G_N_ELEMENTS(sums); i++) {
		bool is_known = *sums[i] != FOOTPRINT_UNKNOWN && *parts[i] != FOOTPRINT_UNKNOWN;
		*sums[i] = is_known ? MIN(*sums[i] + *parts[i], FOOTPRINT_MAX_BYTES) : FOOTPRINT_UNKNOWN;
	}
}

static void add_process(struct growth *growth, const struct profile_recording *recording,
			const struct profile_footprint *first, const struct profile_footprint *last)
{
	growth->heap_interval = MAX(growth->heap_interval, recording->heap_bytes);
	growth->from_ns = growth->processes ? MIN(growth->from_ns, first->time_ns) : first->time_ns;
	growth->to_ns = MAX(growth->to_ns, last->time_ns);
	growth->processes++;
	footprint_add(&growth->first, &first->sizes);
	footprint_add(&growth->last, &last->sizes);
}

struct growth growth_of_recording(const struct profile *profile, uint32_t recording)
{
	struct growth growth = {0};
	size_t count;
	const struct profile_footprint *first = profile_footprints_of(profile, recording, &count);
	if (count)
		add_process(&growth, PROFILE_AT(profile, recording, recording), first, first + count - 1);
	return growth;
}

struct growth growth_of(const struct profile *profile)
{
	int64_t latest_ns = 0;
	FOR_EACH_ELEMENT (const struct profile_footprint, footprint, profile->footprints)
		latest_ns = MAX(latest_ns, footprint->time_ns);
	struct growth growth = {0};
	for (uint32_t i = 0; i < profile->recordings->len; i++) {
		const struct profile_recording *recording = PROFILE_AT(profile, recording, i);
		size_t count;
		const struct profile_footprint *first = profile_footprints_of(profile, i, &count);
		/* The workers of a service that stops do not all end at the same instant. */
		if (count && !recording->is_dead && profile_recording_end(recording) >= latest_ns - NS_PER_S)
			add_process(&growth, recording, first, first + count - 1);
	}
	return growth;
}

struct growth growth_between(const struct profile *before, const struct profile *after)
{
	struct growth first = growth_of(before), last = growth_of(after);
	if (!first.processes || !last.processes)
		return (struct growth){0};
	return (struct growth){
		.processes = MAX(first.processes, last.processes),
		.from_ns = first.to_ns,
		.to_ns = last.to_ns,
		.first = first.last,
		.last = last.last,
		.heap_interval = MAX(first.heap_interval, last.heap_interval),
	};
}

#define IS_KNOWN(growth, size) ((growth)->first.size != FOOTPRINT_UNKNOWN && (growth)->last.size != FOOTPRINT_UNKNOWN)
#define CHANGE(growth, size) (IS_KNOWN(growth, size) ? (growth)->last.size - (growth)->first.size : 0)

struct growth_parts growth_split(const struct growth *growth, enum select_kind kind)
{
	struct growth_parts parts = {
		.rss = footprint_rss(&growth->last) - footprint_rss(&growth->first),
		.earlier = CHANGE(growth, earlier_bytes),
		.file = CHANGE(growth, file_bytes),
	};
	if (kind == SELECT_RESIDENT || (kind == SELECT_DEFAULT && !IS_KNOWN(growth, live_bytes))) {
		parts.explained = CHANGE(growth, attributed_bytes);
	} else {
		int64_t heap = CHANGE(growth, heap_bytes), live = CHANGE(growth, live_bytes);
		/* Blocks that were never touched, or that took the place of freed ones, are not part of the change. */
		parts.explained = CLAMP(live, MIN(heap, 0), MAX(heap, 0));
		parts.kept = heap - parts.explained;
		*(kind == SELECT_DEFAULT ? &parts.explained : &parts.other_kind) += CHANGE(growth, outside_heap_bytes);
	}
	parts.unseen = parts.rss - parts.explained - parts.other_kind - parts.kept - parts.earlier - parts.file;
	return parts;
}

static bool is_worth_mentioning(int64_t part, int64_t whole)
{
	return llabs(part) >= MAX(MENTIONED_BYTES, (int64_t)(MENTIONED_SHARE * (double)llabs(whole)));
}

/*
 * Whether chance could explain why the allocator's pages grew by excess bytes more than the live bytes, which are
 * estimated from samples. The variance of an estimate is at most the true bytes times the sampling interval, and those
 * of the first and last estimates add up. The excess counts as true bytes, since it would be if the samples missed it.
 */
static bool may_be_sampling_error(const struct growth *growth, int64_t excess)
{
	if (!IS_KNOWN(growth, live_bytes))
		return false;
	double bytes = (double)growth->first.live_bytes + (double)growth->last.live_bytes + (double)llabs(excess);
	return (double)llabs(excess) <= STANDARD_ERRORS * sqrt(bytes * (double)growth->heap_interval);
}

static void append_change(GString *text, const struct growth *growth)
{
	int64_t first = footprint_rss(&growth->first), last = footprint_rss(&growth->last);
	g_string_append(text, "RSS");
	if (growth->processes > 1)
		g_string_append_printf(text, " of %u processes", growth->processes);
	if (growth->from_ns == growth->to_ns || first == last)
		g_string_append_printf(text, " was %s", units_size(last).text);
	else
		g_string_append_printf(text, " %s by %s to %s", last > first ? "grew" : "fell",
				       units_size(llabs(last - first)).text, units_size(last).text);
}

static void append_parts(GString *text, const struct growth *growth, enum select_kind kind)
{
	struct growth_parts parts = growth_split(growth, kind);
	const struct {
		int64_t bytes;
		const char *meaning;
	} rest[] = {
		{parts.other_kind, "outside the allocator (see --kind resident)"},
		{parts.kept, may_be_sampling_error(growth, parts.kept)
				     ? "within the error of sampling"
				     : "freed but kept by the allocator, or its overhead"},
		{parts.earlier, "from before the attach"},
		{parts.file, "in mapped files"},
		{parts.unseen, "not seen"},
	};
	g_autoptr(GString) list = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(rest); i++)
		if (is_worth_mentioning(rest[i].bytes, parts.rss))
			g_string_append_printf(list, "; %s%s %s", rest[i].bytes < 0 ? "-" : "+",
					       units_size(llabs(rest[i].bytes)).text, rest[i].meaning);
	if (list->len || is_worth_mentioning(parts.explained, parts.rss))
		g_string_append_printf(text, ": %s%s explained by %s%s", parts.explained < 0 ? "-" : "+",
				       units_size(llabs(parts.explained)).text,
				       kind == SELECT_LIVE || kind == SELECT_ALLOC ? "live blocks" : "these sites",
				       list->str);
}

char *growth_describe(const struct growth *growth, enum select_kind kind)
{
	if (!growth->processes)
		return NULL;
	GString *text = g_string_new(NULL);
	append_change(text, growth);
	append_parts(text, growth, kind);
	int64_t kept = CHANGE(growth, heap_bytes) - MAX(CHANGE(growth, live_bytes), 0);
	int64_t rss = footprint_rss(&growth->last);
	if (kind == SELECT_RESIDENT && kept > 0 && is_worth_mentioning(kept, rss) &&
	    !may_be_sampling_error(growth, kept))
		g_string_append_printf(text, ". The allocator keeps %s more than is live", units_size(kept).text);
	if (growth->last.earlier_bytes > 0 && is_worth_mentioning(growth->last.earlier_bytes, rss))
		g_string_append_printf(text, ". It still holds %s from before the attach",
				       units_size(growth->last.earlier_bytes).text);
	if (is_worth_mentioning(growth->last.swap_bytes, rss))
		g_string_append_printf(text, ". Another %s is in swap, against %s at first",
				       units_size(growth->last.swap_bytes).text,
				       units_size(growth->first.swap_bytes).text);
	return g_string_free(text, FALSE);
}
