// SPDX-License-Identifier: GPL-2.0
#include "user/util/utf8.h"

u32 utf8_take(const u8 **text)
{
	static const u32 least[] = { 0, 0x80, 0x800, 0x10000 };
	const u8 *at = (*text)++;
	u32 more = (*at >= 0xc0) + (*at >= 0xe0) + (*at >= 0xf0);
	u32 code = *at & 0x3f >> more;

	if (*at < 0x80)
		return *at;
	if (!more || *at >= 0xf8)
		return NOT_UTF8;
	for (u32 i = 1; i <= more; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return NOT_UTF8;
		code = code << 6 | (at[i] & 0x3f);
	}
	if (code < least[more] || code > 0x10ffff ||
	    (code >= 0xd800 && code <= 0xdfff))
		return NOT_UTF8;
	*text += more;
	return code;
}

void utf8_put_escaped(FILE *out, const char *text)
{
	for (const u8 *next = (const u8 *)text; *next;) {
		const u8 *at = next;
		u32 code = utf8_take(&next);

		if (code == '\\')
			putc('\\', out);
		for (; at < next; at++)
			fprintf(out,
				code == NOT_UTF8 || utf8_is_control(code) ?
					"\\x%02x" :
					"%c",
				*at);
	}
}
