/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the fuzzers share. Each has one or more parts, and an input's first byte
 * chooses among them.
 */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdlib.h>

#include "proto/base.h"
#include "user/util/error.h"

struct input {
	const u8 *data;
	size_t len;
};

struct fuzz_part {
	const char *name;
	void (*run)(struct input *in);
	/* Makes the first inputs, with seed_begin() and seed_put(). */
	void (*seed)(void);
};

/* Each fuzzer defines this, and ends it with an empty entry. */
extern const struct fuzz_part fuzz_parts[];

_Noreturn void fuzz_fail(const char *file, int line, const char *property);

/* A property. Its failure is a finding, as a sanitizer's report is. */
#define require(property) \
	((property) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #property))

/* Behind its end, an input reads as zeros. */
void take(struct input *in, void *out, size_t len);
u8 take_u8(struct input *in);
u16 take_u16(struct input *in);
u32 take_u32(struct input *in);
u64 take_u64(struct input *in);

/* A copy of exactly @len bytes, so that an overrun shows. Free it. */
void *take_copy(struct input *in, size_t len);

/* The rest, with a NUL behind it. Free it. */
char *take_text(struct input *in);

void seed_begin(void);
void seed_put(const void *data, size_t len);
void seed_u8(u8 value);
void seed_u16(u16 value);
void seed_u32(u32 value);
void seed_u64(u64 value);

/* A whole seed. */
void seed_text(const char *text);

/* A directory of the fuzzer's own. A file's path lasts until the next call. */
const char *scratch_dir(void);
const char *scratch_file(const char *name);
void scratch_clear(void);
void scratch_write(const char *name, const void *data, size_t len);

/* Whether the file starts with these bytes. */
bool scratch_holds(const char *name, const void *data, size_t len);

/* A failure is a negative errno, with a message. Returns @ret. */
int explained(int ret, const struct error *err);

#endif
