/*
 * MIN, MAX and CLAMP that evaluate each argument once. GLib's evaluate the winner twice, so a clock or a target's
 * shared memory can get past the bound. The build includes this before every file.
 */
#pragma once

#ifndef __ASSEMBLER__
#include <glib.h>

#undef MIN
#undef MAX
#undef CLAMP

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define BOUNDS_PICK_AS(a, order, b, first, second) \
	({ \
		__typeof__(1 ? (a) : (b)) first = (a), second = (b); \
		first order second ? first : second; \
	})
/* NOLINTEND(bugprone-macro-parentheses) */
#define BOUNDS_PICK(a, order, b, unique) BOUNDS_PICK_AS(a, order, b, G_PASTE(first_, unique), G_PASTE(second_, unique))

#define MIN(a, b) BOUNDS_PICK(a, <, b, __COUNTER__)
#define MAX(a, b) BOUNDS_PICK(a, >, b, __COUNTER__)
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#endif
