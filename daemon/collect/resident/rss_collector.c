/* Stores the RSS of a recording that has no snapshots of memory. */
#include "daemon/collect/resident/pagemap.h"
#include "daemon/collect/sink.h"

/* Readings are an eighth of the recording's age apart, within these bounds. A short process gets none. */
#define FIRST_READING_NS (2 * NS_PER_S)
#define READINGS_PER_AGE 8
#define MIN_SPACING_NS (5 * NS_PER_S)
#define MAX_SPACING_NS (30 * NS_PER_S)
/* A process that has used less than this since a reading has touched few pages, and gets the longest spacing. */
#define LITTLE_CPU_NS (3 * NS_PER_MS)

struct rss_reader {
	const struct collector_env *env;
	int64_t next_ns;
	int64_t read_ns, read_cpu_ns; /* As of the last reading; 0 before the first. */
	bool has_run;
};

static void on_poll(void *state, const struct poll_result *polled)
{
	struct rss_reader *reader = state;
	struct sink *sink = reader->env->sink;
	reader->has_run |= polled->ran;
	if (!reader->has_run || polled->now_ns < reader->next_ns)
		return;
	/* The user clock leaves out the time of page faults. */
	bool counts_faults = reader->env->options->clock != RECORD_CLOCK_USER;
	if (counts_faults && reader->read_ns && polled->cpu_ns < reader->read_cpu_ns + LITTLE_CPU_NS &&
	    polled->now_ns < reader->read_ns + MAX_SPACING_NS)
		return;
	reader->has_run = false;
	reader->read_ns = polled->now_ns;
	reader->read_cpu_ns = polled->cpu_ns;
	int64_t spacing_ns = (polled->now_ns - reader->env->began_ns) / READINGS_PER_AGE;
	reader->next_ns = polled->now_ns + CLAMP(spacing_ns, MIN_SPACING_NS, MAX_SPACING_NS);
	g_autofree char *status = NULL;
	CLEANUP(error_free)
	struct error *err = proc_read(target_proc_fd(reader->env->target), 0, "status", &status, NULL);
	struct batch_resident row = {.recording = sink->row.key, .time_ns = sink_now_ns(sink)};
	/* After an exec, the file is about another program. */
	if (!err && footprint_from_status(status, &row.footprint) && !target_is_gone(reader->env->target))
		batch_add_resident(sink_batch(sink), &row);
}

static void *start(const struct collector_env *env, int64_t now_ns)
{
	struct rss_reader reader = {.env = env, .next_ns = now_ns + FIRST_READING_NS, .has_run = true};
	return env->options->heap_bytes ? NULL : g_memdup2(&reader, sizeof(reader));
}

const struct collector_type rss_collector = {
	.start = start,
	.poll = on_poll,
	.finish = g_free,
};
