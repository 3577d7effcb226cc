/* Packs what a thread has said through <profd.h> as a record's part: in the agent for samples, in the daemon for waits.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "agent/sdk/profd/layout.h"
#include "agent/wire.h"

#define CONTEXT_MAX_BYTES (sizeof(struct wire_context) + sizeof(struct profd_thread_v1))

/* out has CONTEXT_MAX_BYTES. Returns it, or NULL if there is nothing to say. */
static inline struct wire_context *context_pack(const struct profd_thread_v1 *thread, bool with_scopes, uint64_t *out)
{
	uint32_t depth = with_scopes ? thread->depth : 0, labels_set = thread->labels_set;
	if (!depth && !labels_set && !thread->task_name && !thread->pauses)
		return NULL;
	struct wire_context *context = (struct wire_context *)out;
	*context = (struct wire_context){
		.task_name = thread->task_name,
		.task_start_ns = thread->task_start_ns,
		.scope_count = depth < PROFD_MAX_SCOPES_ ? depth : PROFD_MAX_SCOPES_,
		.paused = thread->pauses != 0,
	};
	char *at = (char *)(context + 1);
	for (uint32_t i = 0; i < PROFD_MAX_LABELS_; i++) {
		if (!(labels_set >> i & 1))
			continue;
		__builtin_memcpy(at, &thread->labels[i], sizeof(thread->labels[i]));
		at += sizeof(thread->labels[i]);
		context->label_count++;
	}
	for (uint32_t i = 0; i < context->scope_count; i++) {
		struct profd_scope_v1 scope = thread->scopes[i];
		__builtin_memcpy(at, &scope, sizeof(scope));
		at += sizeof(scope);
		if (scope.name)
			continue;
		__builtin_memcpy(at, thread->scope_texts[i], PROFD_TEXT_SIZE_);
		at += PROFD_TEXT_SIZE_;
	}
	context->header = (struct wire_header){(uint32_t)(at - (char *)out), WIRE_PART_CONTEXT};
	return context;
}
