// SPDX-License-Identifier: GPL-2.0
#include "tests/unit/property.h"
#include "user/config/config.h"
#include "user/config/value.h"

static struct config config;
static struct error err;

static const struct config_fabric *given(const char *options)
{
	config_init(&config);
	if (config_apply_options(&config, options, &err))
		fail_msg("%s", err.text);
	return &config.mount.fabric;
}

static void refused(const char *options, const char *message)
{
	assert_true(config_check_options(options, &err) < 0);
	assert_contains(err.text, message);
}

static void the_defaults_are_those_of_deployed_peers(void **state)
{
	const struct rio_fabric *packets = &given("")->packets;

	assert_int_equal(packets->tos, 0);
	assert_int_equal(packets->ack_exponent, 0);
	assert_int_equal(rio_retries(packets->tries), 5);
	assert_int_equal(rio_retries(packets->rnr_tries), 5);
}

static void numbers_hold_at_their_edges(void **state)
{
	assert_int_equal(given("tos=106")->packets.tos, 106);
	assert_int_equal(given("TOS = 0XfF")->packets.tos, 255);
	assert_int_equal(given("tos=4,tos=Auto")->packets.tos, 0);
	refused("tos=256", "four times the DSCP");
	refused("tos=0x100", "tos");
	refused("tos=0x", "tos");
	refused("tos=0x6g", "tos");

	assert_int_equal(rio_retries(given("retry_count=0")->packets.tries), 0);
	assert_int_equal(given("rnr_retry_count=7")->packets.rnr_tries, 8);
	assert_true(rio_fabric_valid(&config.mount.fabric.packets));
	refused("retry_count=8", "from 0 to 7");
	refused("rnr_retry_count=-1", "from 0 to 7");
}

static void an_ack_timeout_is_the_nearest_that_adapters_have(void **state)
{
	assert_int_equal(given("ack_timeout=1ms")->packets.ack_exponent, 8);
	assert_int_equal(given("ack_timeout=67ms")->packets.ack_exponent, 14);
	assert_int_equal(given("ack_timeout=537 ms")->packets.ack_exponent, 17);
	assert_int_equal(given("ack_timeout=10s")->packets.ack_exponent, 21);
	refused("ack_timeout=7", "with its unit");
	refused("ack_timeout=0ms", "from 1ms to 10s");
	refused("ack_timeout=11s", "from 1ms to 10s");
}

static void ends_are_lists(void **state)
{
	const struct config_fabric *fabric;

	fabric = given("source=10.0.0.1 + [fd00::1],device=mlx5_0 + rocep1s0");
	assert_int_equal(fabric->sources.nr, 2);
	assert_string_equal(addr_host_str(&fabric->sources.addr[1]), "fd00::1");
	assert_int_equal(fabric->nr_devices, 2);
	assert_string_equal(fabric->devices[0], "mlx5_0");
	assert_string_equal(fabric->devices[1], "rocep1s0");

	fabric = given("source=10.0.0.1,device=a,source=auto,device=AUTO");
	assert_int_equal(fabric->sources.nr + fabric->nr_devices, 0);
	assert_int_equal(given("device=a+b+c+d+e+f+g+h")->nr_devices, 8);

	refused("source=10.0.0.1:7470", "without a port");
	refused("source=0.0.0.0", "addresses of this host");
	refused("device=a+b+c+d+e+f+g+h+i", "up to 8");
	refused("device=mlx5_0/1", "without their ports");
	refused("device=mlx5_0 mlx5_1", "joined by");
	refused("device=mlx5_0+", "device");
	refused("device=..", "device");
	refused("device=*", "device");
}

static void the_largest_rate_can_be_typed(void **state)
{
	u64 bytes;

	assert_true(value_size("1T", &bytes));
	assert_int_equal(bytes, 1ULL << 40);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_defaults_are_those_of_deployed_peers),
		cmocka_unit_test(numbers_hold_at_their_edges),
		cmocka_unit_test(
			an_ack_timeout_is_the_nearest_that_adapters_have),
		cmocka_unit_test(ends_are_lists),
		cmocka_unit_test(the_largest_rate_can_be_typed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
