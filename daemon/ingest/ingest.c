/* Turns one agent's records into samples with stack traces. */
#include "daemon/ingest/ingest.h"

#include "common/clock.h"
#include "daemon/job/job.h"
#include "daemon/script/unwind.h"
#include "daemon/stack/title_labels.h"
#include "daemon/stack/writer.h"

/* Past this, a sample does not wait, and keeps only the frames that its agent found. */
#define MAX_WAITING_BYTES (16UL << 20)
#define KEPT_POLLS 256

/* The frames that the daemon found, after the agent's. */
struct continuation {
	struct address_space *space;
	struct walked_stack stack;
	bool complete;
};

/* A sample that waits: for the maps to be read, then for the unwinder, then for its strings and names. */
struct waiting_sample {
	struct ingest *ingest; /* NULL once that has been freed. */
	GList link;
	struct record record; /* Points into bytes. */
	void *bytes;
	struct maps_moment moment;
	int64_t arrived_ns;
	struct address_space *walked; /* What the agent's frames are in; may be NULL. */
	struct address_space *trusted; /* For its moment, once the maps have been read. */
	bool needs_maps, is_unwinding, is_unwound;
	/* What the unwinder found. The script frames are the agent's and then its own, or NULL if it found none. */
	struct continuation rest;
	GArray *script_frames;
	bool script_is_incomplete;
};

struct ingest {
	struct ingest_setup setup;
	GQueue waiting; /* In order of arrival. */
	size_t waiting_bytes;
	struct remote_strings *strings;
	struct title_labels *titles;
	char *last_labels, *last_title; /* The title is NULL unless it was that sample's only label. */
	struct ingest_cuts cuts;
	struct stack_writer writer;
	/* A ring of the latest polls, during each of which the agent was told the time. */
	struct {
		int64_t began_ns, ended_ns;
	} polls[KEPT_POLLS];
	size_t poll_count;
};

struct remote_strings *ingest_strings(const struct ingest *ingest)
{
	return ingest->strings;
}

const char *ingest_title_label(struct ingest *ingest, const char *title)
{
	return title_labels_value(ingest->titles, title, clock_monotonic_ns());
}

uint32_t ingest_store(struct ingest *ingest, const struct stack_trace *trace)
{
	return stack_writer_put(&ingest->writer, trace);
}

static const struct wire_context *context_of(const struct record *record)
{
	return (const struct wire_context *)record->parts[WIRE_PART_CONTEXT];
}

static const struct wire_stack_copy *copy_of(const struct record *record)
{
	return (const struct wire_stack_copy *)record->parts[WIRE_PART_STACK_COPY];
}

static uint64_t copy_pc(const struct wire_stack_copy *copy)
{
	return copy->regs.value[ARCH_REG_PC] - !copy->pc_is_exact;
}

static struct script_stack script_of(const struct ingest *ingest, const struct record *record)
{
	const struct wire_script *part = (const struct wire_script *)record->parts[WIRE_PART_SCRIPT];
	if (!part)
		return (struct script_stack){0};
	return (struct script_stack){ingest->setup.scripts, (const struct script_frame *)(part + 1), part->frame_count,
				     part->is_incomplete};
}

static void take_definitions(const struct ingest *ingest, const struct record *record)
{
	const struct wire_script *part = (const struct wire_script *)record->parts[WIRE_PART_SCRIPT];
	if (part)
		scripts_take_definitions(ingest->setup.scripts,
					 reader_part(reader_over(part, part->header.size),
						     sizeof(*part) + part->frame_count * sizeof(struct script_frame),
						     SIZE_MAX));
}

static uint64_t *join(const uint64_t *first, size_t first_count, const uint64_t *rest, size_t rest_count)
{
	uint64_t *joined = g_new(uint64_t, first_count + rest_count);
	memcpy(mempcpy(joined, first, first_count * sizeof(*first)), rest, rest_count * sizeof(*rest));
	return joined;
}

/* Valid until the next call. Most samples with a title have the same one as the last, and no other label. */
static const char *labels_of(struct ingest *ingest, const struct wire_context *context, const char *title)
{
	const char *only_title = context ? NULL : title;
	if (!only_title || g_strcmp0(only_title, ingest->last_title) != 0) {
		g_free(ingest->last_labels);
		g_free(ingest->last_title);
		ingest->last_labels = context_labels(context, title);
		ingest->last_title = g_strdup(only_title);
	}
	return ingest->last_labels;
}

static void pass_on(struct ingest *ingest, const struct record *record, const struct maps_moment *moment,
		    struct address_space *walked, const struct continuation *rest, struct script_stack script)
{
	size_t walked_count = record->sample->frame_count;
	size_t rest_count = MIN(rest->stack.count, WIRE_MAX_FRAMES - walked_count);
	const struct wire_header *sps = record->parts[WIRE_PART_SPS];
	struct raw_stack raw = {
		.walked = {record->frames, sps ? (const uint64_t *)(sps + 1) : NULL, walked_count},
		.split = walked_count,
		.spaces = {walked, rest->space},
		.time_ns = moment->earliest_ns,
		.latest_ns = moment->latest_ns,
		.complete = rest->complete && rest_count == rest->stack.count &&
			    (walked_count ? walked != NULL : rest_count > 0),
		.starts_at_leaf = record->sample->kind == WIRE_TICK || record->sample->kind == WIRE_FAULT,
		.context = context_of(record),
		.script = script,
	};
	g_autofree uint64_t *all_addrs = NULL, *all_sps = NULL;
	if (rest_count) {
		all_addrs = join(raw.walked.addrs, walked_count, rest->stack.addrs, rest_count);
		/* An agent that sent no stack pointers saw no scopes or script frames, but the daemon may have. */
		g_autofree uint64_t *zeros = g_new0(uint64_t, walked_count + 1);
		if (rest->stack.sps)
			all_sps = join(raw.walked.sps ?: zeros, walked_count, rest->stack.sps, rest_count);
		raw.walked = (struct walked_stack){all_addrs, all_sps, walked_count + rest_count};
	}
	const char *title = title_labels_of_part(ingest->titles, record->parts[WIRE_PART_TITLE], raw.time_ns);
	const char *labels = labels_of(ingest, raw.context, title);
	CLEANUP(stack_trace_unref) struct stack_trace *trace = stack_trace_new(&raw, ingest->strings);
	ingest->setup.sample(ingest->setup.context, &(struct ingested){record, raw.time_ns, &raw, trace, labels});
}

/* Whether code can have been replaced since the agent's map was made. */
static bool is_in_doubt(const struct record *record, const struct address_space *walked)
{
	const struct wire_sample *sample = record->sample;
	return walked && (sample->is_unchecked || (sample->load_count && sample->load_count != walked->load_count));
}

/* Passes on the agent's frames. Of a stack copy, only the frame at which the agent stopped is added. */
static void pass_on_as_walked(struct ingest *ingest, const struct record *record, const struct maps_moment *moment,
			      struct address_space *walked, struct address_space *trusted)
{
	const struct wire_stack_copy *copy = copy_of(record);
	uint64_t pc = copy ? copy_pc(copy) : 0, sp = copy ? copy->regs.value[ARCH_REG_SP] : 0;
	struct continuation rest = {
		.space = trusted,
		.stack = {&pc, &sp, copy ? 1 : 0},
		.complete = !copy && record->sample->end == WALK_ROOT,
	};
	pass_on(ingest, record, moment, walked, &rest, script_of(ingest, record));
}

static void waiting_sample_free(struct waiting_sample *sample)
{
	if (sample->ingest) {
		g_queue_unlink(&sample->ingest->waiting, &sample->link);
		sample->ingest->waiting_bytes -= sample->record.header->size;
	}
	address_space_unref(sample->walked);
	address_space_unref(sample->trusted);
	g_free((void *)sample->rest.stack.addrs);
	g_free((void *)sample->rest.stack.sps);
	g_clear_pointer(&sample->script_frames, g_array_unref);
	g_free(sample->bytes);
	g_free(sample);
}

static void count_cut(struct ingest *ingest, const char *reason)
{
	if (!reason)
		return;
	ingest->cuts.count++;
	g_strlcpy(ingest->cuts.reason, reason, sizeof(ingest->cuts.reason));
}

const struct ingest_cuts *ingest_cuts(const struct ingest *ingest)
{
	return &ingest->cuts;
}

static void advance(struct waiting_sample *sample, bool may_wait);

static void add_script_frames(struct waiting_sample *sample, const struct script_snapshot *snapshot)
{
	struct script_stack first = script_of(sample->ingest, &sample->record);
	struct script_stack rest = script_snapshot_stack(NULL, snapshot);
	sample->script_frames = g_array_new(FALSE, FALSE, sizeof(struct script_frame));
	g_array_append_vals(sample->script_frames, first.frames, first.count);
	g_array_append_vals(sample->script_frames, rest.frames, rest.count);
	sample->script_is_incomplete = first.is_incomplete || rest.is_incomplete;
}

static void on_unwound(void *context, const uint64_t *frames, const uint64_t *sps, size_t count, bool complete,
		       struct script_snapshot *snapshot, const char *failure)
{
	struct waiting_sample *sample = context;
	if (!sample->ingest) {
		waiting_sample_free(sample);
		return;
	}
	count_cut(sample->ingest, failure);
	struct walked_stack stack = {g_memdup2(frames, count * sizeof(*frames)), g_memdup2(sps, count * sizeof(*sps)),
				     count};
	sample->rest = (struct continuation){sample->trusted, stack, complete};
	if (snapshot)
		add_script_frames(sample, snapshot);
	sample->is_unwinding = false;
	sample->is_unwound = true;
	advance(sample, true);
}

static void end_at_unknown_code(struct waiting_sample *sample)
{
	const struct wire_stack_copy *copy = copy_of(&sample->record);
	uint64_t pc = copy_pc(copy);
	g_clear_pointer(&sample->trusted, address_space_unref);
	on_unwound(sample, &pc, &copy->regs.value[ARCH_REG_SP], 1, false, NULL, NULL);
}

static void send_to_unwinder(struct waiting_sample *sample)
{
	const struct wire_stack_copy *copy = copy_of(&sample->record);
	g_autoptr(GArray) ranges = address_space_unwind_ranges(sample->trusted);
	size_t top_size = copy->header.size - sizeof(*copy) - copy->candidate_count * sizeof(uint64_t);
	struct unwind_request request = {
		.target = sample->ingest->setup.target,
		.ranges = (const struct unwind_range *)ranges->data,
		.range_count = ranges->len,
		.regs = copy->regs,
		.pc_is_exact = copy->pc_is_exact,
		.stack_addr = copy->stack_addr,
		.stack = copy + 1,
		.stack_size = top_size,
		.candidates = (const uint64_t *)(copy + 1) + top_size / sizeof(uint64_t),
		.candidate_count = copy->candidate_count,
		.max_frames = MAX(WIRE_MAX_FRAMES - sample->record.sample->frame_count, 1),
	};
	const struct ingest_setup *setup = &sample->ingest->setup;
	struct script_unwinding how = {setup->scripts, setup->unwinder, sample->trusted,
				       .ns_tid = (pid_t)sample->record.sample->tid,
				       .taken_ns = sample->moment.earliest_ns};
	scripts_finish_stack(&how, &request, on_unwound, sample);
}

static struct error *compare_code(UNUSED struct job *job, void *context)
{
	const struct waiting_sample *sample = context;
	const struct wire_stack_copy *copy = copy_of(&sample->record);
	const struct code_region *region = address_space_find(sample->trusted, copy_pc(copy));
	uint64_t word, offset = (copy_pc(copy) & ~UINT64_C(7)) - region->file.start + region->file.file_offset;
	if (pread(module_fd(region->module), &word, sizeof(word), (off_t)offset) != sizeof(word) ||
	    word != copy->code_word)
		return error_new(ERROR_GONE, "the code has been replaced");
	return NULL;
}

static void on_code_compared(void *context, struct error *failure)
{
	CLEANUP(error_free) struct error *err = failure;
	struct waiting_sample *sample = context;
	if (err || !sample->ingest)
		end_at_unknown_code(sample);
	else
		send_to_unwinder(sample);
}

static void finish_walk(struct waiting_sample *sample)
{
	static const struct job_calls calls = {.run = compare_code, .done = on_code_compared, .shares_thread = true};
	const struct wire_stack_copy *copy = copy_of(&sample->record);
	const struct code_region *region = address_space_find(sample->trusted, copy_pc(copy));
	sample->is_unwinding = true;
	if (!region)
		end_at_unknown_code(sample);
	/* A library that the loader does not count can have replaced another that no reading saw. */
	else if (region->can_unload && !region->load_number && copy->has_code_word && !region->is_remapped)
		job_start(sample->ingest->setup.event, &calls, sample);
	else
		send_to_unwinder(sample);
}

static bool is_confirmed(const struct code_region *region, void *context)
{
	const struct waiting_sample *sample = context;
	const struct code_region *trusted = address_space_overlap(sample->trusted, region);
	if (trusted)
		return code_region_same_code(trusted, region);
	/* Only a check word from a build id is proof by itself. */
	return !region->can_unload ||
	       (!sample->record.sample->is_unchecked && module_info(region->module)->stored.build_id);
}

/* The stack ends at the first frame in doubt, since its callers were found with another library's table. */
static void drop_unconfirmed_frames(struct waiting_sample *sample)
{
	CLEANUP(address_space_unref) struct address_space *walked = sample->walked;
	sample->walked = address_space_filter(walked, is_confirmed, sample);
	struct wire_sample *wire = sample->bytes;
	for (size_t i = 0; i < wire->frame_count; i++) {
		if (address_space_find(sample->walked, sample->record.frames[i]))
			continue;
		wire->frame_count = i + 1;
		wire->end = WALK_LOST;
		sample->record.parts[WIRE_PART_STACK_COPY] = NULL;
	}
}

/* Takes the sample as far as it can go now, which may free it. */
static void advance(struct waiting_sample *sample, bool may_wait)
{
	struct ingest *ingest = sample->ingest;
	struct maps_history *history = ingest->setup.maps_history;
	if (sample->needs_maps) {
		maps_history_want(history, sample->moment.latest_ns);
		if (may_wait && !maps_history_has_read(history, sample->moment.latest_ns))
			return;
		sample->needs_maps = false;
		sample->trusted = maps_history_at(history, &sample->moment);
		if (is_in_doubt(&sample->record, sample->walked))
			drop_unconfirmed_frames(sample);
	}
	if (may_wait && copy_of(&sample->record) && !sample->is_unwound) {
		/* A runtime that has only just started is opened first, since the walk may need it. */
		if (ingest->setup.scripts && sample->trusted)
			scripts_update(ingest->setup.scripts, sample->trusted);
		if (!scripts_is_opening(ingest->setup.scripts))
			finish_walk(sample);
		return;
	}
	struct script_stack script = script_of(ingest, &sample->record);
	if (sample->script_frames)
		script =
			(struct script_stack){ingest->setup.scripts, (struct script_frame *)sample->script_frames->data,
					      sample->script_frames->len, sample->script_is_incomplete};
	if (may_wait &&
	    (!sdk_context_is_loaded(context_of(&sample->record), ingest->strings, sample->trusted ?: sample->walked) ||
	     !scripts_load_names(&script, sample->arrived_ns)))
		return;
	if (sample->is_unwound) {
		pass_on(ingest, &sample->record, &sample->moment, sample->walked, &sample->rest, script);
	} else {
		if (copy_of(&sample->record))
			count_cut(ingest, "too many were waiting");
		pass_on_as_walked(ingest, &sample->record, &sample->moment, sample->walked, sample->trusted);
	}
	waiting_sample_free(sample);
}

void ingest_refresh_jit_names(struct ingest *ingest)
{
	jit_refresh(ingest->setup.jit);
}

void ingest_resume(struct ingest *ingest)
{
	jit_refresh(ingest->setup.jit);
	for (GList *link = ingest->waiting.head, *next; link; link = next) {
		next = link->next;
		struct waiting_sample *sample = link->data;
		if (!sample->is_unwinding)
			advance(sample, true);
	}
}

static void on_strings_loaded(void *ingest)
{
	ingest_resume(ingest);
}

void ingest_note_poll(struct ingest *ingest, int64_t began_ns)
{
	size_t slot = ingest->poll_count++ % KEPT_POLLS;
	ingest->polls[slot].began_ns = began_ns;
	ingest->polls[slot].ended_ns = clock_monotonic_ns();
}

/* A sample whose time is an estimate was taken before the next poll, or the agent would have known a later time. */
static int64_t latest_time_ns(const struct ingest *ingest, int64_t estimate_ns, int64_t arrived_ns)
{
	int64_t latest_ns = arrived_ns;
	for (size_t i = ingest->poll_count; i && ingest->poll_count - i < KEPT_POLLS; i--) {
		if (ingest->polls[(i - 1) % KEPT_POLLS].began_ns <= estimate_ns)
			break;
		latest_ns = ingest->polls[(i - 1) % KEPT_POLLS].ended_ns;
	}
	return latest_ns;
}

static void take_sample(struct ingest *ingest, const struct record *record, int64_t now_ns)
{
	/* The target sets the time, and must not be able to write into the past or the future. */
	int64_t time_ns = MIN(record->sample->time_ns, INT64_MAX / 2) - ingest->setup.clock_offset_ns;
	time_ns = CLAMP(time_ns, now_ns - 60 * NS_PER_S, now_ns);
	struct address_space *walked = maps_history_published(ingest->setup.maps_history, record->sample->generation);
	struct maps_moment moment = {time_ns, time_ns, record->sample->load_count};
	if (!record->sample->time_is_exact)
		moment.latest_ns = latest_time_ns(ingest, time_ns, now_ns);
	bool needs_maps = copy_of(record) || is_in_doubt(record, walked);
	take_definitions(ingest, record);
	struct script_stack script = script_of(ingest, record);
	if (scripts_load_names(&script, now_ns) && !needs_maps &&
	    sdk_context_is_loaded(context_of(record), ingest->strings, walked)) {
		pass_on_as_walked(ingest, record, &moment, walked, NULL);
		return;
	}
	struct waiting_sample *sample = g_new(struct waiting_sample, 1);
	*sample = (struct waiting_sample){
		.ingest = ingest,
		.link.data = sample,
		.bytes = g_memdup2(record->header, record->header->size),
		.arrived_ns = now_ns,
		.moment = moment,
		.needs_maps = needs_maps,
		.walked = walked ? address_space_ref(walked) : NULL,
	};
	struct reader reader = reader_over(sample->bytes, record->header->size);
	error_free(record_decode(&reader, &sample->record));
	g_queue_push_tail_link(&ingest->waiting, &sample->link);
	ingest->waiting_bytes += record->header->size;
	advance(sample, ingest->waiting_bytes <= MAX_WAITING_BYTES);
}

struct error *ingest_records(void *context, const void *bytes, size_t size)
{
	struct ingest *ingest = context;
	jit_refresh(ingest->setup.jit);
	int64_t now_ns = clock_monotonic_ns();
	for (struct reader reader = reader_over(bytes, size); reader.left;) {
		struct record record;
		TRY(record_decode(&reader, &record));
		if (record.sample)
			take_sample(ingest, &record, now_ns);
		else
			ingest->setup.other(ingest->setup.context, &record);
	}
	return NULL;
}

bool ingest_has_passed(const struct ingest *ingest, int64_t time_ns)
{
	const GList *oldest = ingest->waiting.head;
	return !oldest || ((const struct waiting_sample *)oldest->data)->arrived_ns > time_ns;
}

struct ingest *ingest_new(const struct ingest_setup *setup)
{
	struct ingest *ingest = g_new0(struct ingest, 1);
	ingest->setup = *setup;
	ingest->strings = remote_strings_new(setup->event, setup->target, on_strings_loaded, ingest);
	ingest->titles = title_labels_new();
	ingest->writer = (struct stack_writer){.storage = setup->storage, .jit = setup->jit};
	return ingest;
}

void ingest_free(struct ingest *ingest)
{
	if (!ingest)
		return;
	for (GList *link; (link = g_queue_pop_head_link(&ingest->waiting));) {
		struct waiting_sample *sample = link->data;
		sample->ingest = NULL;
		if (!sample->is_unwinding)
			waiting_sample_free(sample);
	}
	title_labels_free(ingest->titles);
	g_free(ingest->last_labels);
	g_free(ingest->last_title);
	remote_strings_free(ingest->strings);
	g_free(ingest);
}
