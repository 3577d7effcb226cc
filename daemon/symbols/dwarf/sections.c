/* Hands libdw a chosen set of sections. */
#include "daemon/symbols/dwarf/sections.h"

#include <gelf.h>

/* Laid out as the string table of the made-up file. */
static const char names[SECTION_COUNT + 1][24] = {
	[SECTION_INFO] = ".debug_info",         [SECTION_ABBREV] = ".debug_abbrev",
	[SECTION_STR] = ".debug_str",           [SECTION_STR_OFFSETS] = ".debug_str_offsets",
	[SECTION_ADDR] = ".debug_addr",         [SECTION_LINE] = ".debug_line",
	[SECTION_LINE_STR] = ".debug_line_str", [SECTION_RANGES] = ".debug_ranges",
	[SECTION_RNGLISTS] = ".debug_rnglists", [SECTION_COUNT] = ".shstrtab",
};

bool sections_read(struct sections *sections, struct elf_file *file, const char *suffix)
{
	*sections = (struct sections){0};
	for (size_t i = 0; i < SECTION_COUNT; i++) {
		g_autofree char *name = g_strconcat(names[i], suffix, NULL);
		sections->bytes[i] = elf_file_read_named(file, name);
		if (sections->bytes[i].failed && elf_file_section(file, name))
			return false;
	}
	return true;
}

static Elf_Scn *add_section(Elf *elf, size_t name, uint32_t type, struct reader bytes)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf64_Shdr *header = elf64_getshdr(section);
	Elf_Data *data = elf_newdata(section);
	if (!header || !data)
		g_error("make a section: %s", elf_errmsg(-1));
	*header = (Elf64_Shdr){.sh_name = name * sizeof(names[0]), .sh_type = type, .sh_size = bytes.left};
	data->d_buf = (void *)bytes.at;
	data->d_size = bytes.left;
	return section;
}

bool sections_open(struct sections *sections)
{
	/* libelf wants a descriptor for a new file, but nothing is ever written. */
	sections->elf = elf_begin(STDIN_FILENO, ELF_C_WRITE, NULL);
	Elf64_Ehdr *header = elf64_newehdr(sections->elf);
	if (!header)
		return false;
	header->e_ident[EI_CLASS] = ELFCLASS64;
	header->e_ident[EI_DATA] = ELFDATA2LSB;
	header->e_shstrndx =
		elf_ndxscn(add_section(sections->elf, SECTION_COUNT, SHT_STRTAB, reader_over(names, sizeof(names))));
	for (size_t i = 0; i < SECTION_COUNT; i++)
		if (!sections->bytes[i].failed && sections->bytes[i].left)
			add_section(sections->elf, i, SHT_PROGBITS, sections->bytes[i]);
	sections->dwarf = dwarf_begin_elf(sections->elf, DWARF_C_READ, NULL);
	return sections->dwarf;
}

void sections_close(struct sections *sections)
{
	dwarf_end(sections->dwarf);
	elf_end(sections->elf);
	*sections = (struct sections){0};
}
