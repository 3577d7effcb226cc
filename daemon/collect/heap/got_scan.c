/* One scan of a process's allocator slots, which patches those that need it. */
#include "daemon/collect/heap/got_scan.h"

#include "common/clock.h"
#include "daemon/collect/heap/arch/arch.h"
#include "daemon/collect/heap/plan.h"
#include "daemon/inject/image.h"
#include "daemon/inject/rseq.h"
#include "daemon/inject/stack_bounds.h"

static struct error *describe_libc(struct agent_connection *conn, const struct loader_list *list,
				   const struct maps *maps)
{
	if (conn->stack_bytes_left < HEAP_MEMORY_BYTES)
		return error_new(ERROR_FULL, "it is too near its RLIMIT_AS or RLIMIT_MEMLOCK; raise that limit");
	struct agent_heap_layout layout = {.loader_state_addr = list->state_addr};
	layout.main_stack = stack_bounds_of_main(conn, maps);
	layout.rseq_offset =
		HAVE_SECTIONS && rseq_is_reported() ? loader_rseq_offset(target_mem_fd(conn->target), list) : 0;
	for (guint i = 0; i < list->modules->len; i++) {
		const struct linkage *linkage = ((const struct loaded *)list->modules->pdata[i])->linkage;
		if (!(linkage->flags & LINKAGE_IS_LIBC) || !linkage->definitions[HEAP_FUNCTION_MALLOC].address)
			continue;
		bool is_glibc = linkage->flags & LINKAGE_IS_GLIBC;
		layout.tid_offset = is_glibc ? GLIBC_TID_OFFSET : MUSL_TID_OFFSET;
		layout.control_block_bytes = is_glibc ? GLIBC_CONTROL_BLOCK_BYTES : MUSL_CONTROL_BLOCK_BYTES;
		agent_heap_set_layout(conn->memory, &layout);
		return NULL;
	}
	return error_new(ERROR_UNSUPPORTED, "it uses neither glibc nor musl, or profd may not read that library");
}

static struct error *apply_plan(struct got_scan *scan, struct agent_connection *conn, const struct loader_list *list,
				struct plan *plan)
{
	CLEANUP(maps_free) struct maps *maps = NULL;
	TRY(target_read_maps(conn->target, &maps));
	plan_check_pages(plan, maps);
	if (!scan->is_hooked)
		TRY(describe_libc(conn, list, maps));
	else if (!plan->patches->len)
		return NULL;
	scan->has_patched = true;
	struct heap_patch *patches = (struct heap_patch *)plan->patches->data;
	TRY(connection_hook(conn, patches, plan->patches->len));
	conn->stack_bytes_left -= scan->is_hooked ? 0 : HEAP_MEMORY_BYTES;
	scan->is_hooked = true;
	for (guint i = 0; i < plan->patches->len; i++) {
		if (patches[i].result == PATCH_CHANGED)
			scan->is_done = false;
		else if (patches[i].result != PATCH_DONE)
			g_hash_table_add(scan->refused, GSIZE_TO_POINTER(patches[i].slot.addr));
	}
	return NULL;
}

static struct error *check_slots(struct got_scan *scan, struct agent_connection *conn, const struct loader_list *list)
{
	struct plan_setup setup = {
		.modules = list->modules,
		.knows_all_code =
			!list->unknown_count || (scan->knows_all_code && scan->maps_are_fresh && !scan->wants_maps),
		.mem_fd = target_mem_fd(conn->target),
		.agent_start = conn->image_addr,
		.agent_end = conn->image_addr + image_get()->mailbox_offset,
	};
	struct plan plan = plan_make(&setup);
	g_autoptr(GArray) patches = plan.patches;
	for (guint i = patches->len; i-- > 0;)
		if (g_hash_table_contains(scan->refused,
					  GSIZE_TO_POINTER(g_array_index(patches, struct heap_patch, i).slot.addr)))
			g_array_remove_index(patches, i);
	scan->is_done = !scan->wants_maps;
	if (patches->len || !scan->is_hooked)
		TRY(apply_plan(scan, conn, list, &plan));
	scan->waiting_count = plan.waiting_count;
	scan->unhooked_count = plan.foreign_count + g_hash_table_size(scan->refused);
	return NULL;
}

static struct error *scan_modules(struct got_scan *scan, struct agent_connection *conn)
{
	struct loader_list list;
	TRY(loader_read(target_mem_fd(conn->target), scan->mapped, &list));
	g_autoptr(GPtrArray) modules = list.modules;
	bool has_changed = list.hash != scan->list_hash;
	scan->list_hash = list.hash;
	scan->wants_maps = has_changed && list.unknown_count;
	if (!modules->len)
		return error_new(ERROR_BUSY, "none of its modules can be read");
	/* The first reading of a new program's maps can be from before its libraries were loaded. */
	if (scan->wants_maps && !scan->has_asked_for_maps && !scan->is_hooked) {
		scan->has_asked_for_maps = true;
		return NULL;
	}
	if (has_changed || scan->is_thorough)
		return check_slots(scan, conn, &list);
	scan->is_done = true;
	return NULL;
}

struct error *got_scan_run(struct got_scan *scan, struct agent_connection *conn)
{
	scan->wants_maps = scan->has_patched = scan->is_done = false;
	struct error *err = scan_modules(scan, conn);
	scan->is_done &= !err;
	scan->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	return err;
}
