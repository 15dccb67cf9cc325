// SPDX-License-Identifier: GPL-2.0
#include "tests/differ/record.h"

#include <ctype.h>
#include <stdarg.h>

#include "tests/differ/side.h"

#define OBSERVATIONS_MAX 1024
#define BYTES_MAX (4096 * KiB)
#define HISTORY_SHOWN 20
#define BYTES_SHOWN 12
#define NAME_SHOWN 8

enum form {
	NUMBER,
	CALL,
	BYTES,
	ANYTHING
};

struct observation {
	const char *what;
	enum form form;
	long value; /* a negative errno for a failed CALL; the length of BYTES */
	const unsigned char *bytes;
};

struct step {
	long number;
	ino_t inodes[2];
	char text[240];
};

struct totals compared;

static struct step history[STEPS_MAX], *step;
static struct observation expected[OBSERVATIONS_MAX];
static unsigned char kept_bytes[BYTES_MAX];
static size_t nr_steps, nr_expected, nr_seen, nr_kept_bytes;
static bool differs, refused;

void record_begin_round(void)
{
	nr_steps = 0;
}

void record_begin_step(long number, ino_t inode, ino_t other_inode)
{
	if (nr_steps == STEPS_MAX)
		errx(BROKEN, "a round has over %d steps", STEPS_MAX);
	step = &history[nr_steps++];
	*step = (struct step){ .number = number,
			       .inodes = { inode, other_inode } };
	nr_expected = 0;
	nr_seen = 0;
	nr_kept_bytes = 0;
	differs = false;
	refused = false;
}

bool step_succeeded(void)
{
	return !refused;
}

void concerns(ino_t inode)
{
	if (on_reference())
		step->inodes[!!step->inodes[0]] = inode;
}

void describe(const char *format, ...)
{
	size_t len = strlen(step->text);
	va_list args;

	if (!on_reference())
		return;
	va_start(args, format);
	vsnprintf(step->text + len, sizeof(step->text) - len, format, args);
	va_end(args);
}

/* A long name is shown as its length. */
void describe_path(const char *path)
{
	describe(" \"");
	while (*path) {
		size_t len = strcspn(path, "/");
		unsigned char byte = *path;

		if (len > NAME_SHOWN) {
			describe("<%zu>", len);
			path += len;
		} else {
			describe(isprint(byte) ? "%c" : "\\x%02x", byte);
			path++;
		}
	}
	describe("\"");
}

static bool shares_a_file(const struct step *earlier)
{
	for (int i = 0; i < 2; i++)
		if (step->inodes[i] && (step->inodes[i] == earlier->inodes[0] ||
					step->inodes[i] == earlier->inodes[1]))
			return true;
	return earlier == step;
}

static void print_history(void)
{
	const struct step *from = step;

	for (int shown = 0; from > history && shown < HISTORY_SHOWN;)
		shown += shares_a_file(--from);
	printf("The last operations on its files, with the reference's results:\n");
	for (; from <= step; from++)
		if (shares_a_file(from))
			printf("%8ld %s\n", from->number, from->text);
}

static void print_observation(const struct side *whose,
			      const struct observation *seen, long from)
{
	printf("  %-9s  %s:", whose == &reference ? "reference" : "subject",
	       seen->what);
	if (seen->form == CALL && seen->value < 0)
		printf(" %s", strerrorname_np(-seen->value));
	else if (seen->form != BYTES)
		printf(" %ld (%#lo)", seen->value, seen->value);
	else
		printf(" %ld bytes, with", seen->value);
	for (long i = from;
	     seen->form == BYTES && i < least(seen->value, from + BYTES_SHOWN);
	     i++)
		printf(" %02x", seen->bytes[i]);
	printf("\n");
}

static void report(const struct observation *wanted,
		   const struct observation *seen, off_t position)
{
	long first = 0, end = least(wanted->value, seen->value);

	differs = true;
	printf("Operation %ld differs: %s\n", step->number, step->text);
	if (wanted->form == BYTES && seen->form == BYTES) {
		while (first < end &&
		       wanted->bytes[first] == seen->bytes[first])
			first++;
		while (end > first &&
		       wanted->bytes[end - 1] == seen->bytes[end - 1])
			end--;
		printf("  from byte %ld up to %ld\n", position + first,
		       position + end);
	}
	print_observation(&reference, wanted, first);
	print_observation(&subject, seen, first);
}

static void keep(struct observation seen)
{
	size_t len = seen.form == BYTES ? seen.value : 0;

	if (nr_expected == OBSERVATIONS_MAX || nr_kept_bytes + len > BYTES_MAX)
		errx(BROKEN, "%s: too much to remember", step->text);
	if (len)
		seen.bytes = memcpy(kept_bytes + nr_kept_bytes, seen.bytes,
				    len);
	nr_kept_bytes += len;
	expected[nr_expected++] = seen;
}

static const struct observation the_end = { .what = "nothing more" };

static void compare(const struct observation *seen, off_t position)
{
	const struct observation *wanted = nr_seen < nr_expected ?
						   &expected[nr_seen++] :
						   &the_end;
	size_t len = seen->form == BYTES ? seen->value : 0;

	if (differs || wanted->form == ANYTHING || seen->form == ANYTHING)
		return;
	compared.observations++;
	compared.bytes += len;
	if (wanted->form != seen->form || wanted->value != seen->value ||
	    strcmp(wanted->what, seen->what) ||
	    (len && memcmp(wanted->bytes, seen->bytes, len)))
		report(wanted, seen, position);
}

static void note(struct observation seen, off_t position)
{
	if (on_reference())
		keep(seen);
	else
		compare(&seen, position);
}

void observe(const char *what, long value)
{
	note((struct observation){ what, NUMBER, value, NULL }, 0);
}

void observe_nothing(void)
{
	note((struct observation){ "anything", ANYTHING, 0, NULL }, 0);
}

void observe_bytes(const char *what, const void *bytes, size_t len,
		   off_t position)
{
	note((struct observation){ what, BYTES, len, bytes }, position);
}

bool observe_call(const char *what, long result)
{
	int error = errno;

	if (result < 0)
		describe(" [%s: %s]", what, strerrorname_np(error));
	refused |= result < 0 && on_reference();
	note((struct observation){ what, CALL, result < 0 ? -error : result,
				   NULL },
	     0);
	return result >= 0;
}

void require(const char *what, bool holds)
{
	if (holds || differs)
		return;
	differs = true;
	printf("Operation %ld is wrong: %s\n  not so on %s: %s\n", step->number,
	       step->text, side->path, what);
}

bool record_end_step(void)
{
	if (!differs && nr_seen < nr_expected)
		report(&expected[nr_seen], &the_end, 0);
	if (differs)
		print_history();
	return !differs;
}
