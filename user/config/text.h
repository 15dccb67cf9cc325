/* SPDX-License-Identifier: GPL-2.0 */
/* The config's syntax: lines, comments, quotes and "key = value". */
#ifndef USER_CONFIG_TEXT_H
#define USER_CONFIG_TEXT_H

#include "proto/base.h"
#include "user/util/error.h"

#define CONFIG_LINE_MAX 8192

struct config_text {
	char *data; /* the whole file; the caller frees it */
	const char *next;
	u32 line; /* of the last setting returned, from 1 */
};

struct config_setting {
	const char *key; /* empty if the line is blank or a comment */
	const char *value; /* NULL if there is no "=" */
	/* Where the value is in the source, with its quotes. */
	const char *source;
	size_t source_len;
	char buf[CONFIG_LINE_MAX + 1];
};

int config_text_read(struct config_text *text, const char *path,
		     struct error *err);

/* Returns 1 for a setting, 0 at the end, or a negative errno. */
int config_text_next(struct config_text *text, struct config_setting *setting,
		     struct error *err);

/* Splits the @len bytes at @source, which hold no comment. */
int config_setting_split(struct config_setting *setting, const char *source,
			 size_t len, struct error *err);

#endif
