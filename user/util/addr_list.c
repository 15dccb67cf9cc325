// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "user/util/addr.h"

#define BLANKS " \t"
/* The longest host name, and a port. */
#define PART_SIZE 264

struct parts {
	u32 nr;
	char text[ADDR_LIST_MAX][PART_SIZE];
};

static int split(struct parts *parts, const char *text, struct error *err)
{
	const char *at = text;

	for (parts->nr = 0; parts->nr < ADDR_LIST_MAX; at++) {
		size_t len;

		at += strspn(at, BLANKS);
		len = strcspn(at, "+");
		while (len && strchr(BLANKS, at[len - 1]))
			len--;
		if (!len || len >= PART_SIZE)
			return error_set(
				err, -EINVAL,
				"\"%.80s\": give an address on each side of a \"+\"",
				text);
		snprintf(parts->text[parts->nr++], PART_SIZE, "%.*s", (int)len,
			 at);
		at += strcspn(at, "+");
		if (!*at)
			return 0;
	}
	return error_set(err, -E2BIG,
			 "\"%.80s\": a server has at most %u addresses", text,
			 ADDR_LIST_MAX);
}

int addr_list_check(const char *text, struct error *err)
{
	struct parts parts;
	int ret;

	if (!strchr(text, '+'))
		return addr_check(text, err);
	ret = split(&parts, text, err);
	for (u32 i = 0; !ret && i < parts.nr; i++)
		ret = addr_check(parts.text[i], err);
	return ret;
}

static int check_distinct(const struct addr_list *list, struct error *err)
{
	for (u32 i = 1; i < list->nr; i++)
		for (u32 j = 0; j < i; j++)
			if (addr_equal(&list->addr[i], &list->addr[j]))
				return error_set(err, -EINVAL,
						 "%s is listed twice; keep one",
						 addr_str(&list->addr[i]));
	return 0;
}

int addr_list_parse(struct addr_list *list, const char *text, u16 default_port,
		    struct error *err)
{
	struct parts parts;
	u16 port = 0;
	int ret;

	*list = (struct addr_list){ .nr = 1 };
	if (!strchr(text, '+'))
		return addr_parse(list->addr, text, default_port, err);
	ret = split(&parts, text, err);
	for (u32 i = 0; !ret && i < parts.nr; i++) {
		ret = addr_parse(&list->addr[i], parts.text[i], 0, err);
		port = port || ret ? port : addr_port(&list->addr[i]);
	}
	if (ret)
		return ret;
	list->nr = parts.nr;
	for (u32 i = 0; i < list->nr; i++)
		if (!addr_port(&list->addr[i]))
			addr_set_port(&list->addr[i], port ?: default_port);
	return check_distinct(list, err);
}

const char *addr_list_format(const struct addr_list *list,
			     struct addr_list_text *out)
{
	char *at = out->text;

	*at = '\0';
	for (u32 i = 0; i < list->nr; i++)
		at += sprintf(at, "%s%s", i ? "+" : "",
			      addr_str(&list->addr[i]));
	return out->text;
}
