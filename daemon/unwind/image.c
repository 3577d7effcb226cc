/* The bytes of an untrusted ELF file, found by address or by section. */
#include "daemon/unwind/image.h"

#include "daemon/unwind/arch/arch.h"

#define MAX_CODE_SIZE (UINT64_C(2) << 30)
#define MAX_SEGMENTS 256

static void find_code(struct image *image)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		uint64_t end = segment->p_vaddr + image_segment(image, segment).size;
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || end <= segment->p_vaddr)
			continue;
		uint64_t start = image->code_end ? MIN(image->code_start, segment->p_vaddr) : segment->p_vaddr;
		end = MAX(image->code_end, end);
		if (end - start > MAX_CODE_SIZE)
			continue;
		image->code_start = start;
		image->code_end = end;
	}
}

struct error *image_open(int fd, struct image **ret)
{
	CLEANUP(image_close) struct image *image = g_new0(struct image, 1);
	elf_version(EV_CURRENT);
	image->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	GElf_Ehdr header;
	if (!image->elf || !gelf_getehdr(image->elf, &header))
		return error_new(ERROR_INVALID, "not an ELF file: %s", elf_errmsg(-1));
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != ARCH_ELF_MACHINE)
		return error_new(ERROR_UNSUPPORTED, "an ELF file for another CPU");
	image->file.bytes = (const uint8_t *)elf_rawfile(image->elf, &image->file.size);

	/* Not through libelf, which refuses them when the section headers at the file's end are cut off. */
	struct reader reader = image_part_reader(image_part_skip(image->file, header.e_phoff));
	image->segment_count = header.e_phnum;
	image->segments = reader_take(&reader, header.e_phnum * sizeof(Elf64_Phdr));
	if (!image->segments || header.e_phoff % _Alignof(Elf64_Phdr) || header.e_phnum > MAX_SEGMENTS)
		return error_new(ERROR_INVALID, "an ELF file without usable program headers");
	image->entry = header.e_entry;
	find_code(image);
	elf_cntl(image->elf, ELF_C_FDDONE);
	*ret = TAKE(image);
	return NULL;
}

void image_close(struct image *image)
{
	if (!image)
		return;
	elf_end(image->elf);
	g_free(image);
}

struct image_part image_segment(const struct image *image, const Elf64_Phdr *segment)
{
	struct image_part part = image_part_skip(image->file, segment->p_offset);
	part.size = MIN(part.size, segment->p_filesz);
	part.address = segment->p_vaddr;
	return part;
}

struct image_part image_from(const struct image *image, uint64_t address)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return image_part_skip(image_segment(image, segment), address - segment->p_vaddr);
	}
	return (struct image_part){0};
}

struct image_part image_section(const struct image *image, const char *name)
{
	size_t names;
	if (elf_getshdrstrndx(image->elf, &names))
		return (struct image_part){0};
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || g_strcmp0(elf_strptr(image->elf, names, header.sh_name), name))
			continue;
		bool compressed = header.sh_flags & SHF_COMPRESSED;
		if (compressed && elf_compress(section, 0, 0) < 0)
			break;
		const Elf_Data *data = elf_rawdata(section, NULL);
		if (data && data->d_buf)
			return (struct image_part){data->d_buf, data->d_size, header.sh_addr};
	}
	return (struct image_part){0};
}

const Elf64_Phdr *image_find_segment(const struct image *image, uint32_t type)
{
	for (size_t i = 0; i < image->segment_count; i++)
		if (image->segments[i].p_type == type)
			return &image->segments[i];
	return NULL;
}
