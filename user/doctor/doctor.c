// SPDX-License-Identifier: GPL-2.0
/*
 * The steps, and the deadline over them. A driver, a resolver or a file system can
 * block for ever, so they run in a thread that can be left behind.
 */
#include "user/doctor/doctor.h"

#include <limits.h>
#include <unistd.h>

#include "user/auth/secret.h"
#include "user/client/sources.h"
#include "user/client/ways.h"
#include "user/doctor/exam.h"
#include "user/gauge/tour.h"
#include "user/util/clock.h"

#define STEP_PATIENCE_MS 30000U

void exam_progress(struct exam *exam)
{
	exam->deadline_ms = clock_now_ms() + STEP_PATIENCE_MS;
}

static bool needs_rdma(const struct config *config)
{
	for (u32 i = 0; i < config->nr_servers; i++)
		for (u32 j = 0; j < config->addresses[i].nr; j++)
			if (!addr_is_loopback(&config->addresses[i].addr[j]))
				return true;
	return !tour_includes_local(config);
}

static bool is_missing(const char *path, const char *suffix)
{
	char name[PATH_MAX];

	snprintf(name, sizeof(name), "%s%s", path, suffix);
	return access(name, F_OK) && errno == ENOENT;
}

/* A lock file without its store says that the store was here, and is lost. */
static bool only_serves(const struct config *config)
{
	if (config->etcd.name || !is_missing(config->meta, "") ||
	    !is_missing(config->meta, "-lock"))
		return false;
	for (u32 i = 0; i < config->nr_servers; i++)
		if (!addr_is_loopback(&config->servers[i]) &&
		    addr_is_ours(&config->servers[i]))
			return true;
	return false;
}

static void examine_config(struct exam *exam)
{
	const struct doctor_request *request = &exam->request;
	struct config *config = &exam->config;
	struct error why;
	int ret = request->operand ?
			  request->load(config, request->operand, &why) :
			  -ENOENT;

	if (!ret) {
		ret = config_apply_options(config, request->mount_options ?: "", &why) ?:
			      ways_setup(config, &why);
		if (ret)
			config_free(config);
	}
	if (ret) {
		if (request->operand)
			exam_fail(exam, "config", request->operand, "%s",
				  why.text);
		config_init(config);
		return;
	}
	exam->has_config = true;
	exam->needs_rdma = needs_rdma(config);
	exam->only_serves = only_serves(config);
	exam_ok(exam, "config", config->path, "lists %u server%s",
		config->nr_servers, config->nr_servers == 1 ? "" : "s");
}

/* A mount makes do with some of them, and so has fewer paths. */
static void examine_sources(struct exam *exam)
{
	struct error why;

	if (sources_check(&exam->config.mount.fabric, &why))
		exam_fail(exam, "path", "this host", "%s", why.text);
}

static void examine_secret(struct exam *exam)
{
	struct rpc_keyring ring;
	char path[PATH_MAX] = "";
	enum secret_state state;
	struct error why;

	secret_path(&exam->config, path, NULL);
	if (secret_setup(&exam->config, &why)) {
		exam_fail(exam, "secret", *path ? path : exam->config.path,
			  "%s", why.text);
		return;
	}
	state = secret_copy(&ring);
	explicit_bzero(&ring, sizeof(ring));
	if (state == SECRET_HELD)
		exam_ok(exam, "secret", path, "can be read");
	else
		exam_warn(
			exam, "secret", *path ? path : exam->config.path,
			"no secret, so any host on the fabric can read and write the cluster's data; %s",
			*path ? "copy the file from the host that has it, or run \"riofs key init CONFIG\"" :
				"remove \"secret = none\", and run \"riofs key init CONFIG\"");
}

static const struct step {
	const char *subject;
	void (*run)(struct exam *exam);
	bool needs_config;
} steps[] = {
	{ "the config file and its host names", examine_config, false },
	{ "the kernel", examine_kernel, false },
	{ "the RDMA devices", examine_adapters, false },
	{ "this host's addresses", examine_sources, true },
	{ "the memlock limit", examine_memlock, false },
	{ "the error counters", mark_error_counts, false },
	{ "the secret's file", examine_secret, true },
	{ "the metadata", examine_metadata, true },
	{ "the servers", examine_servers, true },
	{ "the error counters", examine_error_counts, false },
};

static void *take_steps(void *arg)
{
	struct exam *exam = arg;

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		exam->step = i;
		exam_progress(exam);
		if (exam->has_config || !steps[i].needs_config)
			steps[i].run(exam);
	}
	free(exam->table);
	config_free(&exam->config);
	sem_post(&exam->ended);
	return NULL;
}

/* ThreadSanitizer does not know pthread_clockjoin_np(). */
static bool await_steps(struct exam *exam, pthread_t thread)
{
	while (clock_ms_until(exam->deadline_ms)) {
		struct timespec end = clock_timespec(exam->deadline_ms);

		if (!sem_clockwait(&exam->ended, CLOCK_MONOTONIC, &end)) {
			pthread_join(thread, NULL);
			return true;
		}
	}
	pthread_detach(thread);
	return false;
}

int doctor_run(const struct doctor_request *request, struct error *err)
{
	/* It outlives this call if a step hangs. */
	static struct exam exam;
	pthread_t thread;
	u32 nr_failures;
	int ret;

	exam = (struct exam){
		.request = *request,
		.needs_rdma = true,
	};
	sem_init(&exam.ended, 0, 0);
	findings_begin(&exam.findings, stdout, request->json);
	exam_progress(&exam);
	ret = pthread_create(&thread, NULL, take_steps, &exam);
	if (ret)
		exam_fail(&exam, "doctor", "this process",
			  "cannot start a thread (%s); raise its limits",
			  strerror(ret));
	else if (!await_steps(&exam, thread))
		exam_fail(
			&exam, "doctor", steps[exam.step].subject,
			"no answer within %u s, and the rest was not examined; see dmesg, and look for a file system, a name server or a driver that hangs",
			STEP_PATIENCE_MS / 1000);
	findings_end(&exam.findings);
	nr_failures = exam.findings.count[FINDING_FAILURE];
	if (!nr_failures)
		return 0;
	return error_set(err, -EUCLEAN, "%u check%s failed", nr_failures,
			 nr_failures == 1 ? "" : "s");
}
