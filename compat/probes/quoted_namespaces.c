// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

/* Older kernels add the quotes themselves, which makes this string longer. */
#undef MODULE_INFO
#define MODULE_INFO(tag, text) static_assert(sizeof(text) == sizeof("ns"), #tag)
MODULE_IMPORT_NS("ns");
