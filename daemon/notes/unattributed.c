/* Notes why a recording has CPU time that no sample covers. */
#include "daemon/notes/unattributed.h"

#include "common/clock.h"

/* The main thread's own CPU time can be a kernel tick behind the process's. */
#define RUNTIME_LAG_NS (10 * NS_PER_MS)

/* Threads can come and go between polls, so only their CPU time shows them. That cannot be read after an exit. */
static bool is_of_other_threads(const struct unattributed *state, int64_t weight_ns, struct unattributed_signs signs)
{
	if (signs.other_threads_ns < 0)
		return !signs.has_one_thread || state->short_threads_ns;
	int64_t unexplained_ns = signs.other_threads_ns - state->first_other_threads_ns - state->short_threads_ns;
	return unexplained_ns >= MAX(weight_ns / 2, signs.has_one_thread ? RUNTIME_LAG_NS : 0);
}

void unattributed_note(struct notes *notes, enum note_cause cause, int64_t weight_ns, const char *ring_shortcoming,
		       const char *message)
{
	bool has_shortcoming = ring_shortcoming && *ring_shortcoming;
	g_autofree char *text = has_shortcoming ? g_strdup_printf("%s; %s", message, ring_shortcoming) : NULL;
	notes_add_amount(notes, cause, weight_ns, text ?: message);
}

static void explain_short_threads(struct unattributed *state, struct notes *notes, int64_t weight_ns,
				  const char *ring_shortcoming)
{
	state->short_threads_ns += weight_ns;
	unattributed_note(
		notes, NOTE_SHORT_THREADS, weight_ns, ring_shortcoming,
		"threads ran before profd had given them a timer, were exiting, or ended before their first sample");
}

void unattributed_explain(struct unattributed *state, struct notes *notes, int64_t weight_ns,
			  struct unattributed_signs signs)
{
	int64_t start_ns = CLAMP(state->before_agent_ns, 0, weight_ns);
	if (start_ns)
		notes_add_amount(notes, NOTE_PROCESS_START, start_ns,
				 "a new process or program ran for a moment before profd could enter it");
	state->before_agent_ns -= start_ns;
	weight_ns -= start_ns;
	if (!weight_ns)
		return;
	if (signs.dropped_samples != state->earlier.dropped_samples)
		notes_add_amount(notes, NOTE_DROPPED_TIME, weight_ns, "samples were dropped before profd read them");
	else if (signs.has_unsampled_threads)
		unattributed_note(notes, NOTE_THREAD_TIME, weight_ns, signs.ring_shortcoming,
				  "some threads could not be sampled");
	else if (signs.signal_changes != state->earlier.signal_changes)
		notes_add_amount(notes, NOTE_SIGNAL_TIME, weight_ns,
				 "the program blocked, reset or took over the sampling signal");
	else if (is_of_other_threads(state, weight_ns, signs))
		explain_short_threads(state, notes, weight_ns, signs.ring_shortcoming);
	else
		notes_add_amount(
			notes, NOTE_LONE_THREAD, weight_ns,
			"its main thread ran where no signal reaches it, as when the kernel frees its memory at exit");
	/* Time is stored some seconds after it was lost, so a sign stands until it has explained some. */
	state->earlier = signs;
}
