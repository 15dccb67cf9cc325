// SPDX-License-Identifier: GPL-2.0
/* Snapshots, and what riofs top and the metrics make of them. */
#include <json.h>

#include "proto/layout/layout.h"
#include "proto/meter/meter.h"
#include "tests/unit/property.h"
#include "user/top/view.h"
#include "user/util/clock.h"

#define STUCK 3000 /* 10.0.11.184 */

static struct snapshot before, now;
static struct view view;
static char *text;
static size_t text_len;

static int tidy(void **state)
{
	snapshot_free(&before);
	snapshot_free(&now);
	view_free(&view);
	view = (struct view){};
	free(text);
	text = NULL;
	return 0;
}

static FILE *new_text(void)
{
	free(text);
	return open_memstream(&text, &text_len);
}

static size_t nr_lines(void)
{
	size_t nr = 0;

	for (const char *at = text; *at; at++)
		nr += *at == '\n';
	return nr;
}

/* With @reads of 1 MiB, which took 4 ms each. */
static struct kio_sample *add(struct snapshot *snapshot, u32 server, u32 path,
			      u32 reads)
{
	struct kio_sample sample = {
		.server = { AF_INET, 7470, 0, { 10, 0, server >> 8, server } },
		.path = path,
		.state = path ? 0 : KIO_SERVER_UP,
		.load = { .nr_conns = 1, .credits = 64 },
	};

	sample.remote = sample.server;
	sample.remote.ip[1] = path;
	while (reads--)
		meter_note(&sample.meters[KIO_METER_READ], 4 * NSEC_PER_MSEC,
			   1 << 20);
	assert_int_equal(vector_push(&snapshot->samples.list, &sample), 0);
	return &snapshot->samples.list.at[snapshot->samples.list.nr - 1];
}

static void view_two_seconds(void)
{
	samples_merge(&before.samples);
	samples_merge(&now.samples);
	now.head.taken_ns = 2 * NSEC_PER_SEC;
	assert_int_equal(view_make(&view, &before, &now), 0);
}

static void print_table(u32 lines, u32 columns)
{
	FILE *out = new_text();

	view_print_table(&view, out, lines, columns);
	fclose(out);
}

static void print_metrics(void)
{
	FILE *out = new_text();

	assert_int_equal(snapshot_write_metrics(&now, out), 0);
	fclose(out);
}

static void assert_json(const char *pointer, const char *expected)
{
	struct json_object *all, *value;
	FILE *out = new_text();

	fputs("{\"first\": 0", out);
	view_print_json(&view, out);
	fputs("}", out);
	fclose(out);
	all = json_tokener_parse(text);
	assert_int_equal(json_pointer_get(all, pointer, &value), 0);
	assert_string_equal(json_object_to_json_string(value), expected);
	json_object_put(all);
}

static void rates_are_of_the_interval_by_server_and_path(void **state)
{
	add(&before, 1, 0, 100);
	add(&now, 1, 1, 4);
	add(&now, 1, 0, 102)->load.credits = 3;
	/* The daemon's share of the same path. */
	add(&now, 1, 0, 4);
	view_two_seconds();

	assert_json("/read/iops", "5");
	assert_json("/write/p99_seconds", "null");
	assert_json("/servers/0/read/bytes_per_second", "5242880");
	assert_json("/servers/0/read/mean_seconds", "0.004");
	assert_json("/servers/0/credits", "3");
	assert_json("/servers/0/paths/0/read/iops", "3");
	assert_json("/servers/0/paths/0/connections", "2");
	assert_json("/servers/0/paths/1/read/iops", "2");
	assert_json("/servers/0/paths/1/remote", "\"10.1.0.1:7470\"");
	print_table(UINT_MAX, UINT_MAX);
	assert_contains(text, "  >10.1.0.1:7470 up       2.0M       0   2.0");
}

static void counters_that_start_again_give_no_rate(void **state)
{
	add(&before, 1, 0, 100);
	add(&now, 1, 0, 1);
	view_two_seconds();
	assert_json("/read/iops", "0");
	assert_json("/read/bytes_per_second", "0");
}

static void a_server_that_moves_gives_no_spike(void **state)
{
	add(&before, 1, 0, 100);
	add(&before, 3, 0, 100)->server = (struct kio_address){};
	add(&before, 4, 0, 10);
	add(&now, 2, 0, 100);
	add(&now, 3, 0, 100);
	add(&now, 4, 0, 12);
	view_two_seconds();
	assert_json("/read/iops", "1");
}

static void add_outcome(u32 server, enum kio_server_state state, u64 ns)
{
	struct kio_sample *sample = add(&now, server, 0, 0);

	sample->state = state;
	sample->outcome_ns = ns;
}

static void a_later_greeting_ends_down(void **state)
{
	add_outcome(1, KIO_SERVER_DOWN, 1);
	add_outcome(1, KIO_SERVER_IDLE, 2);
	add_outcome(2, KIO_SERVER_IDLE, 2);
	add_outcome(2, KIO_SERVER_DOWN, 1);
	add_outcome(3, KIO_SERVER_DOWN, 2);
	add_outcome(3, KIO_SERVER_IDLE, 1);
	add_outcome(4, KIO_SERVER_UP, 1);
	add_outcome(4, KIO_SERVER_DOWN, 2);
	view_two_seconds();
	assert_json("/servers/0/server", "\"10.0.0.3:7470\"");
	assert_json("/servers/0/state", "\"down\"");
	assert_json("/servers/1/state", "\"idle\"");
	assert_json("/servers/2/state", "\"idle\"");
	assert_json("/servers/3/state", "\"up\"");
}

static void a_server_that_has_left_stays_in_the_totals(void **state)
{
	add(&now, 1, 0, 5)->server = (struct kio_address){};
	add(&now, 2, 0, 2);
	view_two_seconds();
	assert_int_equal(view.servers.nr, 1);
	print_metrics();
	assert_contains(text, "_count{mountpoint=\"\",op=\"read\"} 7\n");
	assert_contains(text, "_sum{mountpoint=\"\",op=\"read\"} 0.028\n");
	assert_contains(text, "op=\"read\",le=\"0.002\"} 0\n");
	assert_contains(text, "op=\"read\",le=\"0.005\"} 7\n");
	assert_contains(text, "op=\"read\",le=\"10\"} 7\n");
	assert_null(strstr(text, "server=\"\""));
}

static int read_back(struct snapshot *snapshot, size_t len)
{
	FILE *in = fmemopen(text, len, "r");
	int ret;

	snapshot_free(snapshot);
	ret = snapshot_read(snapshot, in);
	fclose(in);
	return ret;
}

static void write_snapshot(void)
{
	FILE *out = new_text();

	snapshot_write(&now, out);
	fclose(out);
}

static void the_stuck_one_of_4096_comes_first(void **state)
{
	for (u32 i = LAYOUT_STORES_MAX; i--;) {
		struct kio_load *load = &add(&now, i, 0, i != STUCK)->load;

		load->oldest_work = KIO_WORK_READ;
		load->oldest_work_ms = i == STUCK ? 12000 : 4;
	}
	write_snapshot();
	assert_int_equal(read_back(&now, text_len), 0);
	view_two_seconds();

	print_table(UINT_MAX, UINT_MAX);
	assert_int_equal(nr_lines(), 2 + LAYOUT_STORES_MAX);
	print_table(10, 200);
	assert_int_equal(nr_lines(), 10);
	assert_contains(text, "READ 12s\n10.0.11.184:7470 up");
	assert_contains(text, "and 4089 more\n");
	/* Each line takes two there. */
	print_table(10, 80);
	assert_int_equal(nr_lines(), 5);
	print_metrics();
	assert_contains(
		text,
		"work_request_age_seconds{mountpoint=\"\",server=\"10.0.11.184:7470\",path=\"0\"} 12\n");
}

static void a_bad_snapshot_is_refused(void **state)
{
	add(&now, 1, 0, 1);
	write_snapshot();
	assert_int_equal(read_back(&before, text_len - 1), -EPIPE);
	text[0]++;
	assert_int_equal(read_back(&before, text_len), -EPROTO);

	now.samples.list.at->state = KIO_SERVER_SILENT + 1;
	write_snapshot();
	assert_int_equal(read_back(&before, text_len), -EPROTO);
	now.samples.list.nr = 0;
	memset(now.head.mountpoint, 'x', sizeof(now.head.mountpoint));
	write_snapshot();
	assert_int_equal(read_back(&before, text_len), -EPROTO);
}

static void a_label_stays_text(void **state)
{
	snprintf(now.head.mountpoint, sizeof(now.head.mountpoint), "%s",
		 "/\"\\\n\xc3\xa9\xff\033\xed\xa0");
	print_metrics();
	assert_contains(
		text,
		"fastpath{mountpoint=\"/\\\"\\\\\\n\u00e9\ufffd\ufffd\ufffd\ufffd\"} 0\n");
}

#define top_test(test) cmocka_unit_test_teardown(test, tidy)

int main(void)
{
	const struct CMUnitTest tests[] = {
		top_test(rates_are_of_the_interval_by_server_and_path),
		top_test(counters_that_start_again_give_no_rate),
		top_test(a_server_that_moves_gives_no_spike),
		top_test(a_later_greeting_ends_down),
		top_test(a_server_that_has_left_stays_in_the_totals),
		top_test(the_stuck_one_of_4096_comes_first),
		top_test(a_bad_snapshot_is_refused),
		top_test(a_label_stays_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
