// SPDX-License-Identifier: GPL-2.0
/*
 * word-op CONFIG INODE add|swap|cas WORD OPERAND BOUND: one client_atomic(), whose
 * result it prints. With "head" it prints the index of the server that would run it.
 */
#include "tests/guest/tools/check.h"
#include "user/auth/secret.h"
#include "user/check/fleet.h"
#include "user/meta/admin.h"

static u64 number(const char *text)
{
	return strtoull(text, NULL, 0);
}

static u64 find_head(struct fleet *fleet, const struct meta_inode *inode)
{
	const struct config *config = fleet->config;
	struct replicas replicas;
	u32 i = 0;

	fleet_replicas(fleet, inode->layout.chains[0], &replicas);
	CHECK(replicas.nr);
	while (!addr_equal(&config->servers[i],
			   &fleet->servers[replicas.stores[0]].addr))
		CHECK(++i < config->nr_servers);
	return i;
}

static u64 run(struct fleet *fleet, const struct meta_inode *inode, char **args)
{
	static const char *const kinds[] = { [RPC_ATOMIC_ADD] = "add",
					     [RPC_ATOMIC_SWAP] = "swap",
					     [RPC_ATOMIC_CAS] = "cas" };
	struct client_file file = { inode->ino, inode->generation,
				    &inode->layout, NULL };
	struct word_op op = { 0, number(args[1]), number(args[2]),
			      number(args[3]) };
	u64 old;

	for (u32 kind = RPC_ATOMIC_ADD; kind < ARRAY_SIZE(kinds); kind++)
		if (!strcmp(args[0], kinds[kind]))
			op.kind = kind;
	CHECK_EQ(client_atomic(fleet->client, &file, &op, &old, NULL), 0);
	return old;
}

int main(int argc, char **argv)
{
	struct meta_inode inode;
	struct config config;
	struct fleet fleet;
	struct meta *meta;

	CHECK(argc == 7 || (argc == 4 && !strcmp(argv[3], "head")));
	CHECK_EQ(config_load(&config, argv[1], NULL), 0);
	CHECK_EQ(secret_setup(&config, NULL), 0);
	CHECK_EQ(meta_open_as(&config, META_READER, &meta, NULL), 0);
	CHECK_EQ(meta_get(meta, number(argv[2]), &inode), 0);
	CHECK_EQ(fleet_open(&fleet, &config, meta, NULL), 0);
	printf("%llu\n", argc == 4 ? find_head(&fleet, &inode) :
				     run(&fleet, &inode, argv + 3));
	fleet_close(&fleet);
	meta_close(meta);
	config_free(&config);
	return 0;
}
