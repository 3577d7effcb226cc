/*
 * Lets a program tell profd what it is doing. Header only, C99 or C++ with GCC or Clang, nothing to link.
 *
 *   profd_push("parse");  profd_pop();     a named frame; the name must last, and the scope end in the same function
 *   PROFD_SCOPE("parse");                  the same, to the end of the block
 *   profd_push_copy(text);                 the same, for text that will not last
 *   profd_label("route", text);            copied; on this thread's samples until set to NULL
 *   profd_mark("gc");                      a marker
 *   profd_mark_stack("cache miss");        a marker with the caller's stack
 *   profd_count("requests", 1);            adds to a counter
 *   profd_task_begin("request");           a unit of work, timed for --stalls; the name must last
 *   profd_task_end();
 *   profd_pause();  profd_resume();        leaves a stretch of this thread out
 *
 * Define PROFD_DISABLE to compile all of them to nothing. Everything else in here is private.
 */
#ifndef PROFD_H
#define PROFD_H

#ifdef PROFD_DISABLE

#define profd_push(name) ((void)sizeof(name))
#define profd_push_copy(text) ((void)sizeof(text))
#define profd_pop() ((void)0)
#define PROFD_SCOPE(name) ((void)sizeof(name))
#define profd_label(key, value) ((void)sizeof(key), (void)sizeof(value))
#define profd_mark(name) ((void)sizeof(name))
#define profd_mark_stack(name) ((void)sizeof(name))
#define profd_count(name, amount) ((void)sizeof(name), (void)sizeof(amount))
#define profd_task_begin(name) ((void)sizeof(name))
#define profd_task_end() ((void)0)
#define profd_pause() ((void)0)
#define profd_resume() ((void)0)

#else

#include <stddef.h>
#include <string.h>

#include "profd/setup.h"

#define profd_push(name) ((void)profd_push_(name, 0, __FILE__, __LINE__))
#define profd_push_copy(text) ((void)profd_push_(text, 1, __FILE__, __LINE__))
#define PROFD_SCOPE(name) \
	__attribute__((cleanup(profd_leave_), unused)) const uint32_t PROFD_JOIN_(profd_scope_, __COUNTER__) = \
		profd_push_(name, 0, __FILE__, __LINE__)

#define PROFD_JOIN_(a, b) PROFD_JOIN_EXPANDED_(a, b)
#define PROFD_JOIN_EXPANDED_(a, b) a##b
/* Inlined even without optimisation: a scope belongs to the frame that these run in. */
#define PROFD_INLINE_ static __inline__ __attribute__((always_inline, artificial))
/* The signal handler reads the block between any two instructions. */
#define PROFD_IN_ORDER_() __atomic_signal_fence(__ATOMIC_SEQ_CST)

PROFD_INLINE_ struct profd_thread_v1 *profd_self_(void)
{
	struct profd_thread_v1 *self = profd_self_v1;
	return __builtin_expect(self != NULL, 1) ? self : profd_join_();
}

/* The depth without the scopes of frames below this one, which have gone by longjmp or without their pop. */
PROFD_INLINE_ uint32_t profd_live_depth_(const struct profd_thread_v1 *self, uint64_t frame)
{
	uint32_t depth = self->depth;
	if (__builtin_expect(depth > PROFD_MAX_SCOPES_, 0)) {
		if (self->scopes[PROFD_MAX_SCOPES_ - 1].frame >= frame)
			return depth;
		depth = PROFD_MAX_SCOPES_;
	}
	while (depth && __builtin_expect(self->scopes[depth - 1].frame < frame, 0))
		depth--;
	return depth;
}

PROFD_INLINE_ uint32_t profd_push_(const char *name, int copy, const char *file, uint32_t line)
{
	struct profd_thread_v1 *self = profd_self_();
	if (!self)
		return 0;
	uint64_t frame = (uintptr_t)__builtin_frame_address(0);
	uint64_t return_addr = (uintptr_t)__builtin_return_address(0);
	uint32_t depth = profd_live_depth_(self, frame);
	if (__builtin_expect(depth < PROFD_MAX_SCOPES_, 1)) {
		/* Left behind too are those of another call at this address, and this very push, come to again. */
		for (uint32_t i = depth; i && self->scopes[i - 1].frame == frame; i--)
			if (self->scopes[i - 1].return_addr != return_addr ||
			    (self->scopes[i - 1].line == line && self->scopes[i - 1].name == (uintptr_t)name))
				depth = i - 1;
		self->depth = depth;
		PROFD_IN_ORDER_();
		struct profd_scope_v1 *scope = &self->scopes[depth];
		scope->frame = frame;
		scope->return_addr = return_addr;
		scope->name = copy ? 0 : (uintptr_t)(name ? name : "");
		scope->file = (uintptr_t)file;
		scope->line = line;
		if (copy)
			profd_copy_(self->scope_texts[depth], PROFD_TEXT_SIZE_, name);
	}
	PROFD_IN_ORDER_();
	self->depth = depth + 1;
	PROFD_IN_ORDER_();
	return depth;
}

PROFD_INLINE_ void profd_pop(void)
{
	struct profd_thread_v1 *self = profd_self_();
	if (!self)
		return;
	PROFD_IN_ORDER_();
	uint64_t frame = (uintptr_t)__builtin_frame_address(0);
	uint32_t depth = profd_live_depth_(self, frame);
	/* A pop too many leaves the scopes of callers alone. */
	self->depth = depth - (depth > PROFD_MAX_SCOPES_ || (depth && self->scopes[depth - 1].frame == frame));
	PROFD_IN_ORDER_();
}

PROFD_INLINE_ void profd_leave_(const uint32_t *depth)
{
	struct profd_thread_v1 *self = profd_self_v1;
	PROFD_IN_ORDER_();
	if (self && self->depth > *depth)
		self->depth = *depth;
	PROFD_IN_ORDER_();
}

static __inline__ void profd_label(const char *key, const char *value)
{
	struct profd_thread_v1 *self = profd_self_();
	if (!self || !key)
		return;
	char cut[sizeof(self->labels[0].key)];
	profd_copy_(cut, sizeof(cut), key);
	uint32_t set = self->labels_set, slot = PROFD_MAX_LABELS_;
	for (uint32_t i = 0; i < PROFD_MAX_LABELS_ && set >> i; i++)
		if (set >> i & 1 && !strcmp(self->labels[i].key, cut))
			slot = i;
	if (slot == PROFD_MAX_LABELS_)
		slot = (uint32_t)__builtin_ctz(~set);
	if (slot >= PROFD_MAX_LABELS_)
		return;
	self->labels_set = set & ~(1U << slot);
	PROFD_IN_ORDER_();
	if (!value)
		return;
	profd_copy_(self->labels[slot].key, sizeof(cut), cut);
	profd_copy_(self->labels[slot].value, sizeof(self->labels[slot].value), value);
	PROFD_IN_ORDER_();
	self->labels_set = set | 1U << slot;
	PROFD_IN_ORDER_();
}

PROFD_INLINE_ void profd_tell_(int event, const char *name, int64_t amount)
{
	struct profd_thread_v1 *self = profd_self_();
	if (!self)
		return;
	struct profd_link_v1 *link = &self->registry->link;
	/* The agent says no once its daemon has gone, and in a forked child. */
	if (__builtin_expect(__atomic_load_n(&link->recording, __ATOMIC_ACQUIRE), 0) &&
	    !link->agent(event, self, name ? name : "", amount))
		__atomic_store_n(&link->recording, 0, __ATOMIC_RELAXED);
}

PROFD_INLINE_ void profd_mark(const char *name)
{
	profd_tell_(PROFD_EVENT_MARK_, name, 0);
}

PROFD_INLINE_ void profd_mark_stack(const char *name)
{
	profd_tell_(PROFD_EVENT_MARK_STACK_, name, 0);
}

PROFD_INLINE_ void profd_count(const char *name, int64_t amount)
{
	profd_tell_(PROFD_EVENT_COUNT_, name, amount);
}

static __inline__ int64_t profd_now_(const struct profd_link_v1 *link, int which)
{
	int64_t now[2] = {0, 0};
	link->clock(which, now);
	return now[0] * 1000000000 + now[1];
}

PROFD_INLINE_ int profd_times_tasks_(const struct profd_link_v1 *link)
{
	return __atomic_load_n(&link->recording, __ATOMIC_ACQUIRE) && link->stall_ns;
}

/* Tasks do not nest: one that has not ended is given up here. */
PROFD_INLINE_ void profd_task_begin(const char *name)
{
	struct profd_thread_v1 *self = profd_self_();
	if (!self)
		return;
	const struct profd_link_v1 *link = &self->registry->link;
	self->task_name = 0;
	PROFD_IN_ORDER_();
	self->task_start_ns = profd_times_tasks_(link) ? profd_now_(link, PROFD_FINE_CLOCK_) : 0;
	PROFD_IN_ORDER_();
	self->task_name = (uintptr_t)(name ? name : "");
	PROFD_IN_ORDER_();
}

PROFD_INLINE_ void profd_task_end(void)
{
	struct profd_thread_v1 *self = profd_self_();
	if (!self)
		return;
	const struct profd_link_v1 *link = &self->registry->link;
	PROFD_IN_ORDER_();
	/* The coarse clock is several times cheaper, and rules out nearly every task. */
	if (profd_times_tasks_(link) && self->task_name &&
	    profd_now_(link, PROFD_COARSE_CLOCK_) + PROFD_COARSE_LAG_NS_ - self->task_start_ns >= link->stall_ns)
		profd_tell_(PROFD_EVENT_TASK_END_, NULL, 0);
	self->task_name = 0;
	PROFD_IN_ORDER_();
}

PROFD_INLINE_ void profd_pause(void)
{
	struct profd_thread_v1 *self = profd_self_();
	if (self)
		self->pauses++;
	PROFD_IN_ORDER_();
}

PROFD_INLINE_ void profd_resume(void)
{
	struct profd_thread_v1 *self = profd_self_();
	PROFD_IN_ORDER_();
	if (self && self->pauses)
		self->pauses--;
	PROFD_IN_ORDER_();
}

#endif
#endif
