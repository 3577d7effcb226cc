/* Puts a file's bytes into the program. */
#pragma once

/*
 * Defines name[], followed by a NUL, and name_end[]. The path is from the root of the source or build tree.
 * The compiler does not report the file as a dependency: name it as one in local.am.
 */
#define EMBED(name, path) \
	__asm__(".pushsection .rodata\n.balign 16\n.globl " #name ", " #name "_end\n.hidden " #name ", " #name \
		"_end\n" #name ":\n.incbin \"" path "\"\n" #name "_end:\n.byte 0\n.popsection"); \
	extern const char name[], name##_end[] /* NOLINT(bugprone-macro-parentheses) */
