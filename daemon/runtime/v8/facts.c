/*
 * Reads V8's layouts from its ELF file. V8 exports most of them for debuggers, as constants named v8dbg_*. The rest are
 * fields that lie next to an exported one, or are in the table of versions below.
 */
#include "daemon/runtime/v8/facts.h"

#include "daemon/elf/symbol.h"
#include "daemon/runtime/interface/script.h"

#define PREFIX "v8dbg_"
#define WORD ((int32_t)sizeof(uint64_t))
#define ABSENT (-1)

/* What V8 does not export, for each version that a release of Node has. `make check-runtimes` tests them all. */
static const struct v8_version {
	int32_t major, minor;
	int32_t chunk_metadata, chunk_heap;
	int32_t script_source_url, bytecode_positions, code_data, regexp_kind;
	bool positions_have_flag_bits;
} versions[] = {
	{10, 2, 0, 16, 104, 32, 16, 3, false}, /* Node 18 */
	{11, 3, 0, 16, 112, 32, 16, 3, false}, /* Node 20 */
	{12, 4, 0, 24, 112, 24, 8, 3, false}, /* Node 22 */
	{13, 6, 8, 64, 112, 24, 8, 3, false}, /* Node 24 */
	{14, 1, 8, 64, 112, 24, 8, 3, true}, /* Node 25 */
	{14, 6, 8, 64, 112, 24, 8, 4, true}, /* Node 26 */
};

struct v8_constants {
	struct elf_file *file;
	GHashTable *values;
	const char *missing; /* The first that was required and is not there. */
};

static int32_t int_at(struct elf_file *file, uint64_t address)
{
	/* A constant of 0 can be in .bss, of which the file has no bytes. */
	struct reader bytes = elf_file_at(file, address);
	return reader_u32(&bytes);
}

/* A field's name ends in its C++ type, and a type's in its enumerator. Both change, so they are left out of the key. */
static bool add_constant(void *context, const char *symbol_name, const Elf64_Sym *symbol)
{
	struct v8_constants *constants = context;
	if (!g_str_has_prefix(symbol_name, PREFIX))
		return false;
	char *name = g_strdup(symbol_name + strlen(PREFIX)), *suffix = g_strrstr(name, "__");
	if (suffix)
		*suffix = '\0';
	g_hash_table_insert(constants->values, name, GINT_TO_POINTER(int_at(constants->file, symbol->st_value)));
	return false;
}

static int32_t optional(const struct v8_constants *constants, const char *name, int32_t otherwise)
{
	void *value;
	return g_hash_table_lookup_extended(constants->values, name, NULL, &value) ? GPOINTER_TO_INT(value) : otherwise;
}

static int32_t required(struct v8_constants *constants, const char *name)
{
	if (!g_hash_table_contains(constants->values, name))
		constants->missing = constants->missing ?: name;
	/* No real value is larger, and sums of these cannot overflow. */
	return (int16_t)optional(constants, name, 0);
}

static void read_frame_layout(struct v8_constants *from, struct v8_layout *layout)
{
	layout->frame_marker = required(from, "off_fp_context");
	layout->frame_function = required(from, "off_fp_function");
	layout->frame_bytecode = required(from, "off_fp_bytecode_array");
	layout->frame_bytecode_offset = required(from, "off_fp_bytecode_offset");
	layout->wasm_frame_type = optional(from, "frametype_WasmFrame", ABSENT);
	layout->map_type = required(from, "class_Map__instance_type");
	layout->function_shared = required(from, "class_JSFunction__shared");
	layout->shared_script = optional(from, "class_SharedFunctionInfo__script_or_debug_info", 0)
					?: required(from, "class_SharedFunctionInfo__script");
	layout->shared_literal_id = required(from, "class_SharedFunctionInfo__flags") + sizeof(uint32_t);
	layout->debug_info_script = 3 * WORD;
	layout->script_id = required(from, "class_Script__line_ends") + WORD;
	layout->bytecode_length = required(from, "class_FixedArrayBase__length");
	layout->bytecode_data = required(from, "class_BytecodeArray__data");
	layout->shared_type = required(from, "type_SharedFunctionInfo");
	layout->script_type = required(from, "type_Script");
	layout->debug_info_type = required(from, "type_DebugInfo");
	layout->bytecode_type = required(from, "type_BytecodeArray");
}

static void read_string_layout(struct v8_constants *from, struct v8_facts *facts)
{
	facts->first_nonstring_type = required(from, "FirstNonstringType");
	facts->string_representation_mask = required(from, "StringRepresentationMask");
	facts->string_encoding_mask = required(from, "StringEncodingMask");
	facts->one_byte_tag = required(from, "OneByteStringTag");
	facts->sequential_tag = required(from, "SeqStringTag");
	facts->cons_tag = required(from, "ConsStringTag");
	facts->sliced_tag = required(from, "SlicedStringTag");
	facts->thin_tag = required(from, "ThinStringTag");
	facts->external_tag = required(from, "ExternalStringTag");
	facts->string_length = required(from, "class_String__length");
	facts->string_chars = required(from, "class_SeqOneByteString__chars");
	facts->cons_first = required(from, "class_ConsString__first");
	facts->cons_second = required(from, "class_ConsString__second");
	facts->sliced_parent = required(from, "class_SlicedString__parent");
	facts->sliced_offset = required(from, "class_SlicedString__offset");
	facts->thin_actual = required(from, "class_ThinString__actual");
	facts->external_resource = required(from, "class_ExternalString__resource");
}

static void read_function_layout(struct v8_constants *from, struct v8_facts *facts)
{
	facts->array_length = required(from, "class_FixedArrayBase__length");
	facts->array_data = required(from, "class_FixedArray__data");
	facts->fixed_array_type = required(from, "type_FixedArray");
	facts->weak_list_type = required(from, "type_WeakArrayList");
	facts->script_source = required(from, "class_Script__source");
	facts->script_name = required(from, "class_Script__name");
	facts->script_line_offset = facts->script_name + WORD;
	facts->script_arguments = required(from, "class_Script__eval_from_position") - WORD;
	facts->script_functions = facts->script_arguments + 2 * WORD;
	facts->layout.shared_data = WORD;
	facts->shared_name = required(from, "class_SharedFunctionInfo__name_or_scope_info");
	facts->scope_type = required(from, "type_ScopeInfo");
	facts->scope_local_count_index = required(from, "scopeinfo_idx_ncontextlocals");
	facts->scope_first_local_index = required(from, "scopeinfo_idx_first_vars");
	facts->uncompiled_inferred_name = required(from, "class_UncompiledData__inferred_name");
	facts->uncompiled_start = required(from, "class_UncompiledData__start_position");
	facts->uncompiled_end = required(from, "class_UncompiledData__end_position");
	facts->interpreter_data_type = required(from, "type_InterpreterData");
}

/* The values that stand in for missing constants are those of Node 18 and 20, which do not export them. */
static void read_code_layout(struct v8_constants *from, struct v8_facts *facts)
{
	facts->code_type = required(from, "type_Code");
	facts->code_flags = optional(from, "class_Code__flags", 48);
	facts->code_kind_mask = required(from, "CodeKindFieldMask");
	facts->code_size = optional(from, "class_Code__instruction_size", 56);
	facts->code_positions = facts->layout.code_data + WORD;
	facts->baseline_kind = required(from, "CodeKindBaseline");
	facts->stream_type = optional(from, "type_InstructionStream", facts->code_type);
	facts->stream_instructions = optional(from, "class_InstructionStream__instruction_start", 0)
					     ?: required(from, "class_Code__instruction_start");
	facts->code_stream = optional(from, "class_Code__instruction_stream", 32);
	facts->deopt_literals_index = optional(from, "DeoptimizationDataLiteralArrayIndex", 2);
	facts->deopt_inlinings_index = optional(from, "DeoptimizationDataInliningPositionsIndex", 7);
	facts->deopt_shared_index = optional(from, "DeoptimizationDataWrappedSharedFunctionInfoIndex",
					     optional(from, "DeoptimizationDataSharedFunctionInfoIndex", 6));
	facts->shared_wrapper_type = optional(from, "type_SharedFunctionInfoWrapper", ABSENT);
}

/* Without them, frames of baseline code have no line. */
static void read_bytecode_sizes(struct elf_file *file, struct v8_facts *facts)
{
	Elf64_Sym symbol;
	if (!elf_file_symbol(file, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE", &symbol) ||
	    symbol.st_size > sizeof(facts->bytecode_sizes))
		return;
	facts->bytecode_count = symbol.st_size / V8_OPERAND_SCALES;
	struct reader sizes = elf_file_at(file, symbol.st_value);
	for (int scale = 0; scale < V8_OPERAND_SCALES; scale++)
		reader_copy(&sizes, facts->bytecode_sizes[scale], facts->bytecode_count);
}

/* Node has used Maglev since V8 13. Without these, the functions that are inlined in its code can be missing. */
static void read_translation_opcodes(struct elf_file *file, struct v8_facts *facts)
{
	Elf64_Sym symbol;
	if (facts->major < 13 ||
	    !elf_file_symbol(file, "_ZZN2v88internal29TranslationOpcodeOperandCountENS0_17TranslationOpcodeEE6counts",
			     &symbol) ||
	    symbol.st_size / sizeof(int32_t) > sizeof(facts->translation_operand_counts))
		return;
	facts->translation_opcode_count = symbol.st_size / sizeof(int32_t);
	for (size_t i = 0; i < facts->translation_opcode_count; i++)
		facts->translation_operand_counts[i] = int_at(file, symbol.st_value + i * sizeof(int32_t));
}

static bool matches(const GArray *builtins, size_t index, const char *pattern)
{
	const char *name = g_array_index(builtins, struct v8_builtin, index).name + strlen(V8_BUILTIN_PREFIX);
	return g_regex_match_simple(pattern, name, 0, 0);
}

/* The builtins on both sides of the named one whose names match a pattern. Empty if there is none of that name. */
static struct script_range group_around(const GArray *builtins, const char *name_prefix, const char *pattern)
{
	const struct v8_builtin *all = (const struct v8_builtin *)builtins->data;
	size_t first = 0;
	while (first < builtins->len && !g_str_has_prefix(all[first].name + strlen(V8_BUILTIN_PREFIX), name_prefix))
		first++;
	if (first == builtins->len)
		return (struct script_range){0};
	size_t last = first;
	while (first && matches(builtins, first - 1, pattern))
		first--;
	while (last + 1 < builtins->len && matches(builtins, last + 1, pattern))
		last++;
	return (struct script_range){all[first].start, all[last].start + all[last].size - all[first].start};
}

static void find_groups(const GArray *builtins, struct v8_facts *facts)
{
	const struct v8_builtin *first = (const struct v8_builtin *)builtins->data, *last = first + builtins->len - 1;
	facts->layout.builtins = (struct script_range){first->start, last->start + last->size - first->start};
	facts->layout.interpreter = group_around(builtins, "InterpreterEntryTrampoline", "^(Interpreter|Baseline)");
	facts->layout.handlers = group_around(builtins, "WideHandler", "Handler$");
	facts->calls = group_around(builtins, "JSEntry", "^(Call|Construct|JS|FastNew|ResumeGeneratorTrampoline)");
	facts->exits = group_around(builtins, "CEntry_", "^CEntry_");
}

static const struct v8_version *read_version(struct elf_file *file, struct v8_facts *facts)
{
	Elf64_Sym major, minor;
	if (!elf_file_export(file, "_ZN2v88internal7Version6major_E", &major) ||
	    !elf_file_export(file, "_ZN2v88internal7Version6minor_E", &minor))
		return NULL;
	facts->major = int_at(file, major.st_value);
	facts->minor = int_at(file, minor.st_value);
	for (const struct v8_version *version = versions; version < versions + G_N_ELEMENTS(versions); version++)
		if (version->major == facts->major && version->minor == facts->minor)
			return version;
	return NULL;
}

/* Returns the builtins, or NULL with the problem set. */
static GArray *read_facts(struct elf_file *file, struct v8_facts *facts)
{
	const struct v8_version *version = read_version(file, facts);
	if (!version) {
		g_strlcpy(facts->problem, "profd knows the versions in Node 18, 20, 22, 24, 25 and 26",
			  sizeof(facts->problem));
		return NULL;
	}
	facts->layout.chunk_metadata = version->chunk_metadata;
	facts->layout.chunk_heap = version->chunk_heap;
	facts->script_source_url = version->script_source_url;
	facts->bytecode_positions = version->bytecode_positions;
	facts->layout.code_data = version->code_data;
	facts->regexp_kind = version->regexp_kind;
	facts->positions_have_flag_bits = version->positions_have_flag_bits;

	g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct v8_constants constants = {.file = file, .values = values};
	elf_file_each_symbol(file, ".dynsym", add_constant, &constants);
	read_frame_layout(&constants, &facts->layout);
	read_string_layout(&constants, facts);
	read_function_layout(&constants, facts);
	read_code_layout(&constants, facts);
	read_bytecode_sizes(file, facts);
	read_translation_opcodes(file, facts);
	bool is_compressed = required(&constants, "TaggedSize") != WORD;
	if (constants.missing) {
		g_snprintf(facts->problem, sizeof(facts->problem), "it does not export " PREFIX "%s",
			   constants.missing);
		return NULL;
	}
	if (is_compressed) {
		g_strlcpy(facts->problem, "it is built with pointer compression", sizeof(facts->problem));
		return NULL;
	}
	GArray *builtins = v8_builtins_from_symbols(file) ?: v8_builtins_from_tables(file);
	if (builtins)
		find_groups(builtins, facts);
	else
		g_strlcpy(facts->problem, "the symbols of its builtins have been stripped", sizeof(facts->problem));
	return builtins;
}

bool v8_recognize(struct elf_file *file, GByteArray *bytes)
{
	if (!v8_is_in_file(file))
		return false;
	struct v8_facts facts = {0};
	g_autoptr(GArray) builtins = read_facts(file, &facts);
	g_byte_array_append(bytes, (const uint8_t *)&facts, sizeof(facts));
	size_t room = (SCRIPT_MAX_FACTS_BYTES - sizeof(facts)) / sizeof(struct v8_builtin);
	if (builtins)
		g_byte_array_append(bytes, (const uint8_t *)builtins->data,
				    MIN(builtins->len, room) * sizeof(struct v8_builtin));
	return true;
}
