/* SPDX-License-Identifier: GPL-2.0 */
/* Users' text, which may be any bytes, on its way into a format. */
#ifndef USER_UTIL_UTF8_H
#define USER_UTIL_UTF8_H

#include <stdio.h>

#include "proto/base.h"

#define NOT_UTF8 (~0U)

/* Takes one character, or one byte that begins none. */
u32 utf8_take(const u8 **text);

static inline bool utf8_is_control(u32 code)
{
	return code < ' ' || (code >= 0x7f && code <= 0x9f);
}

/* For a terminal, as printf(1) reads it back with %b. */
void utf8_put_escaped(FILE *out, const char *text);

#endif
