// SPDX-License-Identifier: GPL-2.0
#include "user/etcd/http.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>

#include "user/etcd/verdict.h"
#include "user/meta/kv.h"
#include "user/util/clock.h"

#define HTTP_OK 200
#define PATIENCE_INTERVAL_MS 500

struct http {
	CURL *curl;
	char curl_error[CURL_ERROR_SIZE];

	/* Of the POST under way */
	DECLARE_VECTOR(char) body;
	u64 next_check_ms;
	bool sent;
	int stopped; /* by us, with this error */
};

static size_t on_data(char *data, size_t size, size_t len, void *arg)
{
	struct http *http = arg;

	if (len > HTTP_REPLY_MAX - http->body.nr)
		http->stopped = -EMSGSIZE;
	else if (len)
		http->stopped = vector_append(&http->body, data, len);
	return http->stopped ? CURL_WRITEFUNC_ERROR : len;
}

/* libcurl calls this at least once a second. */
static int on_progress(void *arg, curl_off_t to_get, curl_off_t got,
		       curl_off_t to_send, curl_off_t sent)
{
	struct http *http = arg;

	if (!http->stopped && !clock_ms_until(http->next_check_ms)) {
		http->next_check_ms = clock_now_ms() + PATIENCE_INTERVAL_MS;
		if (kv_check_patience() == -EINTR)
			http->stopped = -EINTR;
	}
	return !!http->stopped;
}

/* If a kept connection breaks, libcurl would send the request again. */
static int before_sending(void *arg, char *peer, char *own, int peer_port,
			  int own_port)
{
	struct http *http = arg;

	if (http->sent)
		return CURL_PREREQFUNC_ABORT;
	http->sent = true;
	return CURL_PREREQFUNC_OK;
}

static int on_socket(void *arg, curl_socket_t fd, curlsocktype purpose)
{
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	return CURL_SOCKOPT_OK;
}

static CURLcode set_callbacks(struct http *http)
{
	CURL *curl = http->curl;
	CURLcode ret = curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);

	ret = ret ?: curl_easy_setopt(curl, CURLOPT_WRITEDATA, http);
	ret = ret   ?:
		      curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION,
				       on_progress);
	ret = ret ?: curl_easy_setopt(curl, CURLOPT_XFERINFODATA, http);
	ret = ret ?: curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	ret = ret   ?:
		      curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION,
				       before_sending);
	ret = ret ?: curl_easy_setopt(curl, CURLOPT_PREREQDATA, http);
	ret = ret ?: curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, on_socket);
	return ret   ?:
		       curl_easy_setopt(curl, CURLOPT_ERRORBUFFER,
					http->curl_error);
}

static CURLcode set_transport(CURL *curl, const struct config_etcd *config)
{
	CURLcode ret = curl_easy_setopt(curl, CURLOPT_PROXY, "");

	ret = ret ?: curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	ret = ret   ?:
		      curl_easy_setopt(curl, CURLOPT_HTTP_VERSION,
				       (long)CURL_HTTP_VERSION_1_1);
	ret = ret   ?:
		      curl_easy_setopt(curl, CURLOPT_SSLVERSION,
				       (long)CURL_SSLVERSION_TLSv1_2);
	ret = ret ?: curl_easy_setopt(curl, CURLOPT_SSLCERT, config->cert);
	ret = ret ?: curl_easy_setopt(curl, CURLOPT_SSLKEY, config->key);
	if (ret || !config->ca)
		return ret;
	/* Then the system's authorities do not count. */
	ret = curl_easy_setopt(curl, CURLOPT_CAINFO, config->ca);
	return ret ?: curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
}

static void init_library(void)
{
	curl_global_init(CURL_GLOBAL_DEFAULT);
}

struct http *http_create(const struct config_etcd *config)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct http *http = calloc(1, sizeof(*http));

	if (!http)
		return NULL;
	pthread_once(&once, init_library);
	http->curl = curl_easy_init();
	if (http->curl && !set_callbacks(http) &&
	    !set_transport(http->curl, config))
		return http;
	http_destroy(http);
	return NULL;
}

void http_destroy(struct http *http)
{
	curl_easy_cleanup(http->curl);
	free(http);
}

static bool add_header(struct curl_slist **list, const char *line)
{
	struct curl_slist *longer = curl_slist_append(*list, line);

	*list = longer ?: *list;
	return longer;
}

/* With "hasleader", a member that is cut off refuses at once. */
static bool make_headers(struct curl_slist **list, const char *token)
{
	bool ok = add_header(list, "Content-Type: application/json") &&
		  add_header(list, "Grpc-Metadata-hasleader: true") &&
		  add_header(list, "Expect:");
	char *line;

	if (!ok || !token)
		return ok;
	if (asprintf(&line, "Authorization: %s", token) < 0)
		return false;
	ok = add_header(list, line);
	free(line);
	return ok;
}

static CURLcode perform(struct http *http, const struct http_post *post)
{
	struct curl_slist *headers = NULL;
	CURLcode ret = CURLE_OUT_OF_MEMORY;
	CURL *curl = http->curl;
	char *url;

	if (asprintf(&url, "%s/v3/%s", post->endpoint, post->path) < 0)
		return ret;
	if (!post->request->failed && make_headers(&headers, post->token))
		ret = curl_easy_setopt(curl, CURLOPT_URL, url);
	ret = ret ?: curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	ret = ret   ?:
		      curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE,
				       (long)post->request->text.nr);
	ret = ret   ?:
		      curl_easy_setopt(curl, CURLOPT_POSTFIELDS,
				       post->request->text.at);
	ret = ret   ?:
		      curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
				       (long)(post->timeout_ms ?: 1));
	ret = ret ?: curl_easy_perform(curl);
	curl_slist_free_all(headers);
	free(url);
	return ret;
}

/* A stream, as of lease renewals, wraps each answer in "result" or "error". */
static struct verdict judge(long status, struct json_object *reply,
			    const char *text, const char **message)
{
	struct json_object *failure = reply_field(reply, "error");
	struct json_object *result = reply_field(reply, "result") ?: reply;

	if (status == HTTP_OK && reply_field(result, "header"))
		return (struct verdict){};
	if (!json_object_is_type(failure, json_type_object))
		failure = reply;
	*message = reply_string(failure, "message");
	if (!**message)
		*message = text;
	/* A stream that its member ended before any answer. */
	if (status == HTTP_OK && !*text)
		return (struct verdict){ ETCD_LOST, NULL };
	return etcd_verdict(status,
			    reply_number(failure, "code") ?:
				    reply_number(failure, "grpc_code"),
			    *message);
}

static int read_reply(struct http *http, struct json_object **reply,
		      struct error *why, bool *noteworthy)
{
	struct verdict verdict;
	const char *message;
	long status = 0;

	if (vector_append(&http->body, "", 1))
		return error_set(why, ETCD_LOST, "no memory for the answer");
	curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &status);
	*reply = json_tokener_parse(http->body.at);
	verdict = judge(status, *reply, http->body.at, &message);
	if (!verdict.code)
		return 0;
	*noteworthy = verdict.remedy;
	error_set(why, 0, "%.*s (HTTP %ld)%s%s",
		  min_t(int, strcspn(message, "\r\n"), 200), message, status,
		  verdict.remedy ? "; " : "", verdict.remedy ?: "");
	json_object_put(*reply);
	*reply = NULL;
	return verdict.code;
}

int http_post(struct http *http, const struct http_post *post,
	      struct json_object **reply, struct error *why, bool *noteworthy)
{
	CURLcode code;
	int ret;

	*reply = NULL;
	*noteworthy = false;
	*http->curl_error = '\0';
	http->next_check_ms = clock_now_ms() + PATIENCE_INTERVAL_MS;
	http->sent = false;
	http->stopped = 0;
	code = perform(http, post);
	if (http->stopped)
		ret = error_sys(why, http->stopped, "waiting for the answer");
	else if (code == CURLE_ABORTED_BY_CALLBACK)
		ret = error_set(why, ETCD_LOST, "the connection broke");
	else if (code)
		ret = error_set(why, ETCD_LOST, "%s",
				*http->curl_error ? http->curl_error :
						    curl_easy_strerror(code));
	else
		ret = read_reply(http, reply, why, noteworthy);
	free(http->body.at);
	memset(&http->body, 0, sizeof(http->body));
	return ret ? error_prefix(why, ret, "%s", post->endpoint) : 0;
}
