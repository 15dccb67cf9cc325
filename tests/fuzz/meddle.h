/* SPDX-License-Identifier: GPL-2.0 */
/* Goes ahead of proto/rio/ring.c: the peer gets a turn at each shared access. */
#ifndef TESTS_FUZZ_MEDDLE_H
#define TESTS_FUZZ_MEDDLE_H

#include "proto/base.h"

void meddle(void);

#undef READ_ONCE
#undef smp_load_acquire
#undef smp_mb
#undef memcpy

#define READ_ONCE(var) (meddle(), __atomic_load_n(&(var), __ATOMIC_RELAXED))
/* One thread plays both sides, so neither needs to order anything. */
#define smp_load_acquire(ptr) READ_ONCE(*(ptr))
#define smp_mb meddle
#define memcpy(to, from, len) (meddle(), memmove(to, from, len))

#endif
