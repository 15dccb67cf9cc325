/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Values as people write them, in any letter case. Each returns false unless
 * all of @text is such a value, and a whole number of the result's unit.
 */
#ifndef USER_CONFIG_VALUE_H
#define USER_CONFIG_VALUE_H

#include "proto/base.h"

bool value_count(const char *text, u64 *count);

/* "65536", "64k", "0.5 MiB". K, KB and KiB all mean 1024. */
bool value_size(const char *text, u64 *bytes);

/* "10" is in seconds; "0.5", "500ms", "2 min", "1h". */
bool value_duration(const char *text, u64 *ms);

/* On, yes, true or 1, and their opposites. */
bool value_switch(const char *text, bool *on);

#endif
