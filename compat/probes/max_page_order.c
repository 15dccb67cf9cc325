// SPDX-License-Identifier: GPL-2.0
#include <linux/mmzone.h>

const int probe = MAX_PAGE_ORDER;
