// SPDX-License-Identifier: GPL-2.0
#include <linux/fs.h>

const void *probe = inode_state_read_once;
