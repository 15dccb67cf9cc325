// SPDX-License-Identifier: GPL-2.0
#include "user/config/edit.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "user/config/config.h"
#include "user/config/text.h"
#include "user/util/file.h"

struct draft {
	FILE *out;
	char *data;
	size_t len;
};

static int draft_open(struct draft *draft, const char *path, struct error *err)
{
	draft->out = open_memstream(&draft->data, &draft->len);
	if (!draft->out)
		return error_sys(err, -ENOMEM, "cannot write %s", path);
	return 0;
}

static void draft_discard(struct draft *draft)
{
	fclose(draft->out);
	free(draft->data);
}

static int draft_commit(struct draft *draft, const char *path,
			struct error *err)
{
	int ret = -ENOMEM;

	if (!fflush(draft->out) && !ferror(draft->out))
		ret = file_replace(path, draft->data, draft->len);
	draft_discard(draft);
	return ret ? error_sys(err, ret, "cannot write %s", path) : 0;
}

int config_create(const char *path, const struct addr *servers, u32 nr,
		  struct error *err)
{
	struct draft draft;
	int ret = draft_open(&draft, path, err);

	if (ret)
		return ret;
	fputs("# A riofs cluster. Mount options may be added here.\n",
	      draft.out);
	fprintf(draft.out, "version = %u\nmeta = meta\n", CONFIG_VERSION);
	for (u32 i = 0; i < nr; i++)
		fprintf(draft.out, "server = %s\n", addr_str(&servers[i]));
	return draft_commit(&draft, path, err);
}

static bool copy_with_servers(FILE *out, struct config_text *text,
			      const struct addr *servers, u32 nr)
{
	const char *copied = text->data;
	struct config_setting setting;
	u32 seen = 0;
	int ret;

	while ((ret = config_text_next(text, &setting, NULL)) > 0) {
		if (strcasecmp(setting.key, "server") || !setting.value)
			continue;
		if (seen == nr)
			return false;
		fwrite(copied, 1, setting.source - copied, out);
		fputs(addr_str(&servers[seen++]), out);
		copied = setting.source + setting.source_len;
	}
	fputs(copied, out);
	return !ret && seen == nr;
}

static int rewrite(const char *path, struct config_text *text,
		   const struct addr *servers, u32 nr, struct error *err)
{
	struct draft draft;
	int ret = draft_open(&draft, path, err);

	if (ret)
		return ret;
	if (copy_with_servers(draft.out, text, servers, nr))
		return draft_commit(&draft, path, err);
	draft_discard(&draft);
	return error_set(err, -ESTALE,
			 "%s was edited meanwhile; run the command again",
			 path);
}

int config_move_servers(const char *path, const struct addr *servers, u32 nr,
			struct error *err)
{
	struct config_text text;
	int ret = config_text_read(&text, path, err);

	if (ret)
		return ret;
	ret = rewrite(path, &text, servers, nr, err);
	free(text.data);
	return ret;
}
