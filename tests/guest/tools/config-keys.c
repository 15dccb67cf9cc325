// SPDX-License-Identifier: GPL-2.0
/* Prints each key of the config file, and "mount" or "cluster" for its kind. */
#include <stdio.h>

#include "user/config/keys.h"

int main(void)
{
	const struct key *key;

	for (u32 i = 0; (key = config_key(i)); i++)
		printf("%s %s\n", key->name,
		       key->flags & KEY_MOUNT ? "mount" : "cluster");
	return 0;
}
