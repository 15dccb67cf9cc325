// SPDX-License-Identifier: GPL-2.0
#include "user/config/keys.h"

int config_set_metrics(struct parser *parser, const char *value)
{
	return -ENOSYS;
}
