// SPDX-License-Identifier: GPL-2.0
#include "user/etcd/gateway.h"

#include <sys/stat.h>
#include <unistd.h>

#include "user/etcd/http.h"
#include "user/meta/kv.h"
#include "user/util/clock.h"
#include "user/util/file.h"
#include "user/util/log.h"

#define CONNECTIONS_MAX 32

/* Both double whenever all endpoints have had their turn. */
#define TRY_MIN_MS 2000
#define TRY_DOUBLINGS 3
#define PAUSE_MIN_MS 25
#define PAUSE_DOUBLINGS 4

/* A caller who left less time than this has learnt nothing of the endpoint. */
#define FAIR_TRY_MS 250
#define WAIT_STEP_MS 200
#define PASSWORD_FILE_MAX 4096
#define BOM "\xef\xbb\xbf"

struct gateway {
	struct config_etcd config; /* with strings of our own */
	atomic_bool *silent;
	atomic_uint turn; /* the endpoint in use, modulo their number */
	atomic_uint failures; /* since the last answer */
	atomic_bool complained;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t freed;
	struct http *idle[CONNECTIONS_MAX];
	u32 nr_idle;
	u32 nr_busy;
	char *token;
};

/* One try, at one endpoint. */
struct attempt {
	struct http *http;
	struct http_post post;
	struct error why;
	bool noteworthy;
};

static __thread bool urgent;

void gateway_set_urgent(void)
{
	urgent = true;
}

bool gateway_is_urgent(void)
{
	return urgent;
}

int etcd_wait(pthread_cond_t *changed, pthread_mutex_t *lock)
{
	struct timespec end =
		clock_timespec(clock_now_ms() + kv_patience_ms(WAIT_STEP_MS));
	int ret;

	if (!pthread_cond_clockwait(changed, lock, CLOCK_MONOTONIC, &end))
		return kv_patience_ms(1) ? 0 : -ETIMEDOUT;
	pthread_mutex_unlock(lock);
	ret = kv_check_patience();
	pthread_mutex_lock(lock);
	return ret;
}

static void put_connection(struct gateway *gateway, struct http *http)
{
	pthread_mutex_lock(&gateway->lock);
	gateway->nr_busy--;
	if (http && gateway->nr_idle < CONNECTIONS_MAX) {
		gateway->idle[gateway->nr_idle++] = http;
		http = NULL;
	}
	pthread_cond_signal(&gateway->freed);
	pthread_mutex_unlock(&gateway->lock);
	if (http)
		http_destroy(http);
}

static int get_connection(struct gateway *gateway, struct http **http)
{
	int ret = 0;

	pthread_mutex_lock(&gateway->lock);
	while (!ret && !urgent && gateway->nr_busy >= CONNECTIONS_MAX)
		ret = etcd_wait(&gateway->freed, &gateway->lock);
	gateway->nr_busy += !ret;
	*http = !ret && gateway->nr_idle ? gateway->idle[--gateway->nr_idle] :
					   NULL;
	pthread_mutex_unlock(&gateway->lock);
	if (ret || *http)
		return ret;
	*http = http_create(&gateway->config);
	if (*http)
		return 0;
	put_connection(gateway, NULL);
	return -ENOMEM;
}

/* The file's first line. It is read each time, so that it can be changed. */
static int add_password(struct request *request, const char *path,
			struct error *why)
{
	struct stat st;
	char *text;
	size_t len;
	int ret = stat(path, &st) ? -errno : 0;

	if (!ret && st.st_mode & 0007)
		return error_set(
			why, -EACCES,
			"%s: any user can get at this password; run chmod 600 on it",
			path);
	ret = ret ?: file_read(path, PASSWORD_FILE_MAX, &text, &len);
	if (ret) {
		error_sys(why, ret, "etcd_password_file %s", path);
		return -EACCES;
	}
	text[strcspn(text, "\r\n")] = '\0';
	request_add_string(request, "password",
			   text + (strncmp(text, BOM, strlen(BOM)) ?
					   0 :
					   strlen(BOM)));
	explicit_bzero(text, len);
	free(text);
	return 0;
}

static void set_token(struct gateway *gateway, const char *token)
{
	/* It goes into a header. */
	char *copy = *token ? strndup(token, strcspn(token, "\r\n")) : NULL;

	pthread_mutex_lock(&gateway->lock);
	free(gateway->token);
	gateway->token = copy;
	pthread_mutex_unlock(&gateway->lock);
}

static int get_token(struct gateway *gateway, struct attempt *attempt)
{
	struct http_post post = attempt->post;
	struct json_object *reply = NULL;
	struct request request = {};
	int ret;

	attempt->noteworthy = true;
	if (!gateway->config.user)
		return error_set(
			&attempt->why, -EACCES,
			"%s: it wants a user; set etcd_user and etcd_password_file",
			post.endpoint);
	request_add(&request, "{");
	request_add_string(&request, "name", gateway->config.user);
	ret = add_password(&request, gateway->config.password_file,
			   &attempt->why);
	request_add(&request, "}");
	post.path = "auth/authenticate";
	post.request = &request;
	if (!ret)
		ret = http_post(attempt->http, &post, &reply, &attempt->why,
				&attempt->noteworthy);
	if (!ret || ret == ETCD_NO_AUTH)
		set_token(gateway, reply_string(reply, "token"));
	json_object_put(reply);
	if (request.text.at)
		explicit_bzero(request.text.at, request.text.nr);
	request_free(&request);
	return ret == ETCD_NO_AUTH ? 0 : ret;
}

static int post_with_token(struct gateway *gateway, struct attempt *attempt,
			   struct json_object **reply)
{
	struct http_post post = attempt->post;
	char *token;
	int ret;

	pthread_mutex_lock(&gateway->lock);
	token = gateway->token ? strdup(gateway->token) : NULL;
	pthread_mutex_unlock(&gateway->lock);
	post.token = token;
	ret = http_post(attempt->http, &post, reply, &attempt->why,
			&attempt->noteworthy);
	free(token);
	return ret == ETCD_NO_AUTH ? ETCD_NO_TOKEN : ret;
}

/* A request that lacked a valid token has not been carried out. */
static int post(struct gateway *gateway, struct attempt *attempt,
		struct json_object **reply)
{
	int ret = post_with_token(gateway, attempt, reply);

	if (ret == ETCD_NO_TOKEN)
		ret = get_token(gateway, attempt) ?:
			      post_with_token(gateway, attempt, reply);
	return ret == ETCD_NO_TOKEN ? ETCD_LOST : ret;
}

static int pause_before(u32 round, u32 nr_endpoints)
{
	u32 cycle = round / nr_endpoints;

	if (round && round % nr_endpoints == 0)
		usleep(kv_patience_ms(PAUSE_MIN_MS << min_t(u32, cycle - 1,
							    PAUSE_DOUBLINGS)) *
		       1000);
	if (round)
		return kv_check_patience();
	return kv_patience_ms(1) ? 0 : -ETIMEDOUT;
}

/* Of the threads that find an endpoint dead, only the first moves on. */
static int try_endpoint(struct gateway *gateway, struct attempt *attempt,
			u32 round, struct json_object **reply)
{
	u32 nr = gateway->config.nr_urls, turn;
	int ret = pause_before(round, nr) ?:
			  get_connection(gateway, &attempt->http);

	if (ret)
		return ret;
	turn = gateway->turn;
	attempt->post.endpoint = gateway->config.urls[turn % nr];
	attempt->post.timeout_ms =
		kv_patience_ms(TRY_MIN_MS
			       << min_t(u32, round / nr, TRY_DOUBLINGS));
	ret = post(gateway, attempt, reply);
	put_connection(gateway, attempt->http);
	if (ret == ETCD_LOST && attempt->post.timeout_ms >= FAIR_TRY_MS) {
		atomic_compare_exchange_strong(&gateway->turn, &turn, turn + 1);
		if (++gateway->failures >= nr)
			*gateway->silent = true;
	} else if (ret != ETCD_LOST && ret != -EINTR) {
		gateway->failures = 0;
		*gateway->silent = false;
	}
	return ret;
}

static void report(struct gateway *gateway, const struct attempt *attempt,
		   u32 round, int code)
{
	if (attempt->noteworthy)
		log_error_ratelimited("etcd at %s", attempt->why.text);
	if (code == ETCD_LOST && *gateway->silent &&
	    (round || !kv_patience_ms(1)) &&
	    !atomic_exchange(&gateway->complained, true))
		log_warn_ratelimited(
			"etcd does not answer, so metadata calls wait: %s",
			attempt->why.text);
	if (!code && atomic_exchange(&gateway->complained, false))
		log_info_ratelimited("etcd answers again, at %s",
				     attempt->post.endpoint);
}

int gateway_try(struct gateway *gateway, const char *path,
		const struct request *request, u32 round,
		struct json_object **reply)
{
	struct attempt attempt = { .post = { .path = path,
					     .request = request } };
	struct json_object *answer = NULL;
	int ret = try_endpoint(gateway, &attempt, round, &answer);

	report(gateway, &attempt, round, ret);
	if (reply)
		*reply = answer;
	else
		json_object_put(answer);
	return ret;
}

int gateway_call(struct gateway *gateway, const char *path,
		 struct request *request, struct json_object **reply)
{
	int ret = ETCD_LOST;

	for (u32 round = 0; ret == ETCD_LOST; round++)
		ret = gateway_try(gateway, path, request, round, reply);
	request_free(request);
	return ret;
}

int gateway_probe(struct gateway *gateway, const char *path,
		  struct request *request, struct error *err)
{
	struct attempt attempt = { .post = { .path = path,
					     .request = request } };
	struct json_object *reply = NULL;
	struct error cause = {};
	int ret = ETCD_LOST;

	for (u32 round = 0; ret == ETCD_LOST; round++) {
		ret = try_endpoint(gateway, &attempt, round, &reply);
		/* The last try may only have run out of time. */
		if (!*cause.text || kv_patience_ms(1))
			cause = attempt.why;
	}
	json_object_put(reply);
	request_free(request);
	if (ret == -ETIMEDOUT)
		return error_set(
			err, ret,
			"no endpoint answers; start etcd, or correct the etcd keys of the config file (%s)",
			cause.text);
	return ret ? error_set(err, ret, "%s",
			       *attempt.why.text ? attempt.why.text :
						   strerror(-ret)) :
		     0;
}

static bool copy_string(char **to, const char *from)
{
	*to = from ? strdup(from) : NULL;
	return *to || !from;
}

static bool copy_config(struct config_etcd *to, const struct config_etcd *from)
{
	for (; to->nr_urls < from->nr_urls; to->nr_urls++)
		if (!copy_string(&to->urls[to->nr_urls],
				 from->urls[to->nr_urls]))
			return false;
	return copy_string(&to->ca, from->ca) &&
	       copy_string(&to->cert, from->cert) &&
	       copy_string(&to->key, from->key) &&
	       copy_string(&to->user, from->user) &&
	       copy_string(&to->password_file, from->password_file);
}

static int check_readable(const char *key, const char *path, struct error *err)
{
	if (!path || !access(path, R_OK))
		return 0;
	error_sys(err, -errno, "%s %s", key, path);
	return -EACCES;
}

int gateway_create(const struct config_etcd *config, atomic_bool *silent,
		   struct gateway **result, struct error *err)
{
	struct gateway *gateway;
	int ret = check_readable("etcd_ca", config->ca, err);

	ret = ret ?: check_readable("etcd_cert", config->cert, err);
	ret = ret ?: check_readable("etcd_key", config->key, err);
	if (ret)
		return ret;
	gateway = calloc(1, sizeof(*gateway));
	if (!gateway)
		return error_set(err, -ENOMEM, "out of memory");
	gateway->silent = silent;
	pthread_mutex_init(&gateway->lock, NULL);
	pthread_cond_init(&gateway->freed, NULL);
	if (!copy_config(&gateway->config, config)) {
		gateway_destroy(gateway);
		return error_set(err, -ENOMEM, "out of memory");
	}
	*result = gateway;
	return 0;
}

void gateway_destroy(struct gateway *gateway)
{
	while (gateway->nr_idle)
		http_destroy(gateway->idle[--gateway->nr_idle]);
	config_free_etcd(&gateway->config);
	free(gateway->token);
	free(gateway);
}
