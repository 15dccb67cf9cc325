// SPDX-License-Identifier: GPL-2.0
#include "user/meta/format.h"

#include <stdio.h>

#include "user/auth/secret.h"
#include "user/cli/commands.h"
#include "user/client/ways.h"
#include "user/config/config.h"

/* A secret that is there already is kept: other hosts may have their copies. */
static int make_secret(const struct config *config, struct error *err)
{
	char path[PATH_MAX];
	int ret = secret_path(config, path, err);

	if (ret || !*path)
		return ret;
	ret = secret_create(path, err);
	if (ret && ret != -EEXIST)
		return error_prefix(
			err, ret,
			"the cluster has no secret until \"riofs key init\" succeeds");
	printf("Its secret is %s; copy it, with mode 0600, to every other host\n",
	       path);
	return 0;
}

static int format(const struct config *config, struct error *err)
{
	int ret = ways_setup(config, err) ?: secret_setup(config, err);

	if (ret && ret != -ENOENT)
		return ret;
	ret = meta_format(config, err);
	if (ret)
		return ret;
	printf("Created a cluster of %u server%s in %s\n", config->nr_servers,
	       config->nr_servers == 1 ? "" : "s", config->meta);
	return make_secret(config, err);
}

static int run_format(const struct args *args, struct error *err)
{
	struct config config;
	int ret = config_load(&config, args->operand[0], err);

	if (ret)
		return ret;
	ret = format(&config, err);
	config_free(&config);
	return ret == -EEXIST && args->option[OPT_IF_MISSING] ? 0 : ret;
}

const struct command format_command = {
	.name = "format",
	.operands = { "CONFIG" },
	.options = OPT(IF_MISSING),
	.summary = "create a cluster's metadata and secret",
	.details =
		"Creates the metadata store that CONFIG names, and the file \"secret\" beside\n"
		"CONFIG, of which every host needs a copy. It overwrites neither.\n"
		"The servers need not be running. The smallest CONFIG is:\n\n"
		"  meta = /var/lib/riofs/meta\n"
		"  server = 10.0.0.1\n"
		"\nKeys of CONFIG, besides the mount options; see riofs.conf(5):\n"
		"  meta=PATH|etcd:NAME        the metadata store\n"
		"  server=IP[:PORT]           a line for each; join its addresses with +\n"
		"  secret=PATH|none           the secret's file (secret)\n"
		"  replicas=N                 copies of each chunk, 1 to 5 (1)\n"
		"  chains=N                   units of placement (16 a server, at least 240)\n"
		"  chunk_size=SIZE            for new files, 64K to 64M (1M)\n"
		"  stripes=N                  most servers for a new file, 1 to 64 (16)\n"
		"  resync_rate=SIZE           what a server copies in a second (100M)\n"
		"  replace_after=SECONDS      until a dead server's copies are remade (600)\n"
		"  etcd=URL                   a line for each endpoint\n"
		"  etcd_ca=PATH               the only authority to trust\n"
		"  etcd_cert=PATH             a client certificate\n"
		"  etcd_key=PATH              its key\n"
		"  etcd_user=NAME             a user of etcd\n"
		"  etcd_password_file=PATH    that user's password\n"
		"  etcd_history=SECONDS|keep  how long old revisions are kept (300)\n"
		"  version=1                  of this format\n",
	.run = run_format,
};
