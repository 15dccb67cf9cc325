// SPDX-License-Identifier: GPL-2.0
#include <linux/bvec.h>

const void *probe = bvec_phys;
