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

int config_create(const char *path, const struct config_outline *outline,
		  struct error *err)
{
	struct draft draft;
	int ret = draft_open(&draft, path, err);

	if (ret)
		return ret;
	fputs("# A riofs cluster. Mount options may be added here.\n",
	      draft.out);
	fprintf(draft.out, "version = %u\n", CONFIG_VERSION);
	if (outline->etcd)
		fprintf(draft.out, "meta = etcd:%s\netcd = http://%s\n",
			CONFIG_LOCAL_ETCD_NAME, addr_str(outline->etcd));
	else
		fputs("meta = meta\n", draft.out);
	if (outline->replicas > 1)
		fprintf(draft.out, "replicas = %u\n", outline->replicas);
	for (u32 i = 0; i < outline->nr_servers; i++)
		fprintf(draft.out, "server = %s\n",
			addr_list_str(&outline->servers[i]));
	return draft_commit(&draft, path, err);
}

/* New values for all the lines of one key. */
struct move {
	const char *key;
	const char *scheme;
	const struct addr_list *addrs;
	u32 nr;
};

static bool copy_moved(FILE *out, struct config_text *text,
		       const struct move *move)
{
	const char *copied = text->data;
	struct config_setting setting;
	u32 seen = 0;
	int ret;

	while ((ret = config_text_next(text, &setting, NULL)) > 0) {
		if (strcasecmp(setting.key, move->key) || !setting.value)
			continue;
		if (seen == move->nr)
			return false;
		fwrite(copied, 1, setting.source - copied, out);
		fputs(move->scheme, out);
		fputs(addr_list_str(&move->addrs[seen++]), out);
		copied = setting.source + setting.source_len;
	}
	fputs(copied, out);
	return !ret && seen == move->nr;
}

static int rewrite(const char *path, struct config_text *text,
		   const struct move *move, struct error *err)
{
	struct draft draft;
	int ret = draft_open(&draft, path, err);

	if (ret)
		return ret;
	if (copy_moved(draft.out, text, move))
		return draft_commit(&draft, path, err);
	draft_discard(&draft);
	return error_set(err, -ESTALE,
			 "%s was edited meanwhile; run the command again",
			 path);
}

static int apply_move(const char *path, const struct move *move,
		      struct error *err)
{
	struct config_text text;
	int ret = config_text_read(&text, path, err);

	if (ret)
		return ret;
	ret = rewrite(path, &text, move, err);
	free(text.data);
	return ret;
}

int config_move_servers(const char *path, const struct addr_list *servers,
			u32 nr, struct error *err)
{
	return apply_move(path, &(struct move){ "server", "", servers, nr },
			  err);
}

int config_move_etcd(const char *path, const struct addr *etcd,
		     struct error *err)
{
	struct addr_list list = { .nr = 1, .addr[0] = *etcd };

	return apply_move(path, &(struct move){ "etcd", "http://", &list, 1 },
			  err);
}
