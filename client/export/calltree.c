/* Merges a profile's stacks by function name. */
#include "client/export/calltree.h"

#include <string.h>

/* A node while the tree grows. Entry 0 stands above the roots. */
struct branch {
	struct calltree_node node;
	uint32_t parent, first_child, next_sibling;
};

struct builder {
	const struct profile *profile;
	struct calltree *tree;
	GHashTable *by_name; /* To a function's number plus 1. */
	uint32_t *function_of; /* The same, by the profile's function. */
	struct branch *branches;
	uint32_t branch_count;
};

static uint32_t merge_function(struct builder *builder, const struct profile_frame *frame)
{
	uint32_t *known = &builder->function_of[frame->function];
	if (*known)
		return *known - 1;
	const struct profile_function *source = PROFILE_AT(builder->profile, function, frame->function);
	*known = GPOINTER_TO_UINT(g_hash_table_lookup(builder->by_name, source->name));
	if (!*known) {
		struct calltree_function function = {
			.name = source->name, .file = frame->file, .origin = frame->origin};
		*known = g_array_append_val(builder->tree->functions, function)->len;
		g_hash_table_insert(builder->by_name, (void *)source->name, GUINT_TO_POINTER(*known));
	}
	struct calltree_function *function = CALLTREE_AT(builder->tree, function, *known - 1);
	if (source->module) {
		g_autofree char *others = function->modules;
		function->modules = others ? g_strconcat(others, ", ", source->module, NULL) : g_strdup(source->module);
	}
	return *known - 1;
}

/* Which stacks have rows, or lead to one that has. */
static bool *find_used(const struct profile *profile)
{
	bool *used = g_new0(bool, profile->stacks->len);
	for (guint i = 0; i < profile->rows->len; i++)
		used[PROFILE_AT(profile, row, i)->stack] = true;
	for (guint stack = profile->stacks->len - 1; stack > 0; stack--)
		used[PROFILE_AT(profile, stack, stack)->parent] |= used[stack];
	return used;
}

static void grow(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	g_autofree bool *used = find_used(profile);
	g_autofree uint32_t *branch_of = g_new0(uint32_t, profile->stacks->len);
	g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
	for (guint i = 1; i < profile->stacks->len; i++) {
		if (!used[i])
			continue;
		const struct profile_stack *stack = PROFILE_AT(profile, stack, i);
		uint32_t parent = branch_of[stack->parent];
		uint32_t function = merge_function(builder, PROFILE_AT(profile, frame, stack->frame));
		/* One key for each pair, whose low half, which is all that GLib hashes, depends on both. */
		void *key = GSIZE_TO_POINTER((uint64_t)function << 32 | (parent + function * 2654435761U));
		branch_of[i] = GPOINTER_TO_UINT(g_hash_table_lookup(known, key));
		if (branch_of[i])
			continue;
		uint32_t depth = parent ? builder->branches[parent].node.depth + 1 : 0;
		branch_of[i] = builder->branch_count++;
		builder->branches[branch_of[i]] = (struct branch){.node = {function, depth}, .parent = parent};
		g_hash_table_insert(known, key, GUINT_TO_POINTER(branch_of[i]));
	}
	for (guint i = 0; i < profile->rows->len; i++) {
		const struct profile_row *row = PROFILE_AT(profile, row, i);
		struct calltree_node *node = &builder->branches[branch_of[row->stack]].node;
		node->self_count += row->count;
		node->self_weight += row->weight;
		node->total_weight += row->weight;
	}
	for (uint32_t i = builder->branch_count - 1; i > 0; i--)
		builder->branches[builder->branches[i].parent].node.total_weight +=
			builder->branches[i].node.total_weight;
}

static int compare_siblings(const void *left, const void *right, void *data)
{
	const struct builder *builder = data;
	const struct branch *a = &builder->branches[*(const uint32_t *)left];
	const struct branch *b = &builder->branches[*(const uint32_t *)right];
	if (a->parent != b->parent)
		return a->parent < b->parent ? -1 : 1;
	return strcmp(CALLTREE_AT(builder->tree, function, a->node.function)->name,
		      CALLTREE_AT(builder->tree, function, b->node.function)->name);
}

static void flatten(struct builder *builder)
{
	struct branch *branches = builder->branches;
	g_autofree uint32_t *order = g_new(uint32_t, builder->branch_count);
	for (uint32_t i = 0; i < builder->branch_count; i++)
		order[i] = i;
	g_qsort_with_data(order + 1, (int)builder->branch_count - 1, sizeof(*order), compare_siblings, builder);
	for (uint32_t i = builder->branch_count - 1; i > 0; i--) {
		struct branch *parent = &branches[branches[order[i]].parent];
		branches[order[i]].next_sibling = parent->first_child;
		parent->first_child = order[i];
	}

	for (uint32_t at = branches[0].first_child; at;) {
		g_array_append_val(builder->tree->nodes, branches[at].node);
		if (branches[at].first_child) {
			at = branches[at].first_child;
			continue;
		}
		while (at && !branches[at].next_sibling)
			at = branches[at].parent;
		at = branches[at].next_sibling;
	}
}

struct calltree *calltree_new(const struct profile *profile)
{
	struct calltree *tree = g_new(struct calltree, 1);
	tree->functions = g_array_new(FALSE, FALSE, sizeof(struct calltree_function));
	tree->nodes = g_array_new(FALSE, FALSE, sizeof(struct calltree_node));
	g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
	g_autofree uint32_t *function_of = g_new0(uint32_t, profile->functions->len);
	g_autofree struct branch *branches = g_new0(struct branch, profile->stacks->len);
	struct builder builder = {profile, tree, by_name, function_of, branches, 1};
	grow(&builder);
	flatten(&builder);
	return tree;
}

void calltree_free(struct calltree *tree)
{
	for (guint i = 0; i < tree->functions->len; i++)
		g_free(CALLTREE_AT(tree, function, i)->modules);
	g_array_unref(tree->functions);
	g_array_unref(tree->nodes);
	g_free(tree);
}
