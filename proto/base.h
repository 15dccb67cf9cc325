/* SPDX-License-Identifier: GPL-2.0 */
/* The vocabulary of proto/: integers, byte order and lists, on either host. */
#ifndef PROTO_BASE_H
#define PROTO_BASE_H

#ifdef __KERNEL__
#include <asm/barrier.h>
#include <asm/byteorder.h>
#include <linux/build_bug.h>
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/list.h>
#include <linux/minmax.h>
#include <linux/string.h>
#include <linux/types.h>
#else
#include "proto/base_user.h"
#endif

#endif
