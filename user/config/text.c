// SPDX-License-Identifier: GPL-2.0
#include "user/config/text.h"

#include <stdlib.h>

#include "user/config/config.h"
#include "user/util/file.h"

/* With what pasting brings: no-break space, zero-width space and the BOM. */
static const char *const blanks[] = {
	" ",  "\t",	  "\r",		  "\n",		  "\f",
	"\v", "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf",
};

static bool trim_once(const char **start, const char **end)
{
	for (size_t i = 0; i < ARRAY_SIZE(blanks); i++) {
		size_t len = strlen(blanks[i]);

		if ((size_t)(*end - *start) < len)
			continue;
		if (!memcmp(*start, blanks[i], len)) {
			*start += len;
			return true;
		}
		if (!memcmp(*end - len, blanks[i], len)) {
			*end -= len;
			return true;
		}
	}
	return false;
}

static void trim(const char **start, const char **end)
{
	while (trim_once(start, end))
		;
}

static bool is_quote(char c)
{
	return c == '"' || c == '\'';
}

static char *copy_out(char *to, const char *start, const char *end)
{
	to = mempcpy(to, start, end - start);
	*to = '\0';
	return to + 1;
}

int config_setting_split(struct config_setting *setting, const char *source,
			 size_t len, struct error *err)
{
	const char *equals = memchr(source, '=', len), *end = source + len;
	const char *key_end = equals ?: end, *value;
	char *value_buf;

	if (len > CONFIG_LINE_MAX)
		return error_set(
			err, -EINVAL,
			"a setting is longer than %u bytes; shorten it",
			CONFIG_LINE_MAX);
	trim(&source, &key_end);
	value_buf = copy_out(setting->buf, source, key_end);
	setting->key = setting->buf;
	setting->value = NULL;
	if (!equals)
		return 0;
	if (!*setting->key)
		return error_set(err, -EINVAL,
				 "no key before \"=\"; write key = value");

	value = equals + 1;
	trim(&value, &end);
	setting->source = value;
	setting->source_len = end - value;
	if (value < end && is_quote(*value)) {
		if (end - value < 2 || end[-1] != *value)
			return error_set(
				err, -EINVAL,
				"the value of %.40s opens with a quote; end it with one",
				setting->key);
		value++;
		end--;
	}
	copy_out(value_buf, value, end);
	setting->value = value_buf;
	return 0;
}

/* The length of a line without its comment. A quoted value may hold a "#". */
static size_t uncommented_len(const char *line, size_t len)
{
	const char *from = line + strcspn(line, "#=\r\n"), *end = line + len;
	const char *found;

	if (*from == '=') {
		from++;
		trim(&from, &end);
		if (from < end && is_quote(*from))
			from = memchr(from + 1, *from, end - from - 1) ?: from;
	}
	found = memchr(from, '#', end - from);
	return found ? (size_t)(found - line) : len;
}

int config_text_next(struct config_text *text, struct config_setting *setting,
		     struct error *err)
{
	while (*text->next) {
		const char *line = text->next;
		size_t len = strcspn(line, "\r\n");
		int ret;

		text->line++;
		text->next += len;
		if (*text->next == '\r')
			text->next++;
		if (*text->next == '\n')
			text->next++;
		ret = config_setting_split(setting, line,
					   uncommented_len(line, len), err);
		if (ret)
			return ret;
		if (*setting->key)
			return 1;
	}
	return 0;
}

static bool is_utf16(const char *data, size_t len)
{
	if (len < 4)
		return false;
	if (!memcmp(data, "\xff\xfe", 2) || !memcmp(data, "\xfe\xff", 2))
		return true;
	return !data[0] != !data[1] && !data[0] == !data[2] &&
	       !data[1] == !data[3];
}

static int check_encoding(const char *path, const char *data, size_t len,
			  struct error *err)
{
	if (is_utf16(data, len))
		return error_set(err, -EINVAL,
				 "%s: the file is in UTF-16; save it as UTF-8",
				 path);
	if (strlen(data) != len)
		return error_set(
			err, -EINVAL,
			"%s: the file holds a NUL byte, so it is not text; give the cluster's config file",
			path);
	return 0;
}

int config_text_read(struct config_text *text, const char *path,
		     struct error *err)
{
	size_t len;
	int ret;

	ret = file_read(path, CONFIG_FILE_SIZE_MAX, &text->data, &len);
	if (ret == -EFBIG)
		return error_set(
			err, ret,
			"%s: the file is larger than %u MiB; give the cluster's config file",
			path, CONFIG_FILE_SIZE_MAX >> 20);
	if (ret == -EISDIR)
		return error_set(
			err, ret,
			"%s is a directory; give the config file, which \"riofs local up DIR\" names DIR/cluster",
			path);
	if (ret)
		return error_sys(err, ret, "cannot read the config file %s",
				 path);
	ret = check_encoding(path, text->data, len, err);
	if (ret) {
		free(text->data);
		return ret;
	}
	text->next = text->data;
	text->line = 0;
	return 0;
}
