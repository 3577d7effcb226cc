/* One read-execute segment that is mapped as it lies in the file, then zeroed memory. Nothing relocates the agent. */
ENTRY(agent_header)
PHDRS {
	text PT_LOAD FILEHDR PHDRS FLAGS(5);
	zeroed PT_LOAD FLAGS(6);
	note PT_NOTE;
	frames PT_GNU_EH_FRAME;
}
SECTIONS {
	. = SIZEOF_HEADERS;
	.note.gnu.build-id : { *(.note.gnu.build-id) } :text :note
	.rodata : { *(.rodata .rodata.*) } :text
	.text : {
		*(.text.unsectioned)
		/* What a restartable sequence can run: see signal/section.h. */
		HIDDEN(agent_section_start = .);
		*(.text .text.*)
		HIDDEN(agent_section_end = .);
	}
	.eh_frame_hdr : { *(.eh_frame_hdr) } :text :frames
	.eh_frame : { *(.eh_frame) } :text
	.data : { *(.data .data.*) }
	.got : { *(.got) }
	.rela.dyn : { *(.rela.*) }
	.dynamic : { *(.dynamic) }

	. = ALIGN(4096);
	.bss : {
		*(.bss.kept)
		*(.bss COMMON)
		/* A forked child finds the rest zeroed. */
		. = ALIGN(4096);
		HIDDEN(agent_wiped = .);
		*(.bss.live)
		*(.bss.wiped)
		. = ALIGN(4096);
		HIDDEN(agent_end = .);
	} :zeroed
	/DISCARD/ : { *(.note.* .comment) }
}
ASSERT(SIZEOF(.data) == 0, "the agent may have no initialised variables, nor constants that hold addresses")
ASSERT(SIZEOF(.got) == 0 && SIZEOF(.rela.dyn) == 0, "the agent may need no relocations")
