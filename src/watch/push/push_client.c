#include "watch/push/push_client.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/dynamic_library.h"
#include "base/text.h"
#include "watch/socket_address.h"

#define SERVICE_PATH "/push.v1.PusherService/Push"
#define TIMEOUT_SECONDS 30L
#define ANSWER_KEPT 200
#define LONGEST_WAIT (60 * SECOND)
#define CONTENT_TYPE "application/proto"

static struct {
	__typeof__(curl_easy_init) *curl_easy_init;
	__typeof__(curl_easy_cleanup) *curl_easy_cleanup;
	__typeof__(curl_easy_setopt) *curl_easy_setopt;
	__typeof__(curl_easy_getinfo) *curl_easy_getinfo;
	__typeof__(curl_easy_strerror) *curl_easy_strerror;
	__typeof__(curl_multi_init) *curl_multi_init;
	__typeof__(curl_multi_cleanup) *curl_multi_cleanup;
	__typeof__(curl_multi_setopt) *curl_multi_setopt;
	__typeof__(curl_multi_add_handle) *curl_multi_add_handle;
	__typeof__(curl_multi_remove_handle) *curl_multi_remove_handle;
	__typeof__(curl_multi_perform) *curl_multi_perform;
	__typeof__(curl_multi_poll) *curl_multi_poll;
	__typeof__(curl_multi_wakeup) *curl_multi_wakeup;
	__typeof__(curl_multi_info_read) *curl_multi_info_read;
	__typeof__(curl_slist_append) *curl_slist_append;
	__typeof__(curl_slist_free_all) *curl_slist_free_all;
} curl;

/* In parentheses, since libcurl's header has macros of these names. */
#define SET(request, option, value) (curl.curl_easy_setopt)((request)->handle, option, value)
#define GET(request, item, result) (curl.curl_easy_getinfo)((request)->handle, item, result)

struct request {
	CURL *handle;
	void *tag;
	struct buffer answer;
	char error[CURL_ERROR_SIZE];
};

struct push_client {
	struct push_options *options;
	char *url;
	bool is_local;
	struct curl_slist *headers;
	CURLM *multi; /* keeps the connections open */
	VECTOR(struct request *) requests;
};

struct error *push_client_load_library(void)
{
	static const struct dynamic_library_function functions[] = {
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_easy_init),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_easy_cleanup),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_easy_setopt),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_easy_getinfo),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_easy_strerror),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_multi_init),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_multi_cleanup),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_multi_setopt),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_multi_add_handle),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_multi_remove_handle),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_multi_perform),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_multi_poll),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_multi_wakeup),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_multi_info_read),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_slist_append),
		DYNAMIC_LIBRARY_FUNCTION(curl, curl_slist_free_all),
	};

	return dynamic_library_load("--push", "libcurl.so.4", "libcurl4", functions,
				    COUNT_OF(functions));
}

static struct error *check_url(const struct push_options *options, bool *is_local)
{
	bool is_secure = text_starts_with(options->url, "https://");

	if ((!is_secure && !text_starts_with(options->url, "http://")) ||
	    strpbrk(options->url, "?# \\"))
		return error_usage(
			"--push takes the server's URL, such as https://pyroscope.example:4040");
	const char *start = strstr(options->url, "//") + 2;
	AUTO_FREE char *host = string_format("%.*s", (int)strcspn(start, "/"), start);

	if (strchr(host, '@'))
		return error_usage("every user can read a password in a command line; use "
				   "--push-user and --push-secret-file");
	host[*host == '[' ? MIN(strcspn(host, "]") + 1, strlen(host)) : strcspn(host, ":")] = '\0';
	*is_local = host_is_loopback(host);
	if (!*host)
		return error_usage(
			"--push names no host; give a URL such as https://pyroscope.example:4040");
	if (options->secret.value && !is_secure && !*is_local)
		return error_usage("the secret would cross the network in the clear; give --push "
				   "an https:// URL");
	if (options->user && !options->secret.value)
		return error_usage("--push-user needs a password; give --push-secret-file FILE, or "
				   "set SONDE_PUSH_SECRET");
	if (options->certificates && access(options->certificates, R_OK))
		return error_advise(error_system(errno, "cannot read %s", options->certificates),
				    "--push-ca takes a file of PEM certificates");
	return NULL;
}

static size_t keep_answer(const char *bytes, size_t one, size_t size, void *context)
{
	struct buffer *answer = context;

	(void)one;
	buffer_append(answer, bytes, MIN(size, ANSWER_KEPT - answer->size));
	return size;
}

static void set_address(struct push_client *client)
{
	const struct push_options *options = client->options;
	int length = (int)strlen(options->url) - text_ends_with(options->url, "/");
	AUTO_FREE char *tenant =
		options->tenant ? string_format("X-Scope-OrgID: %s", options->tenant) : NULL;
	const char *const headers[] = { ("Content-Type: " CONTENT_TYPE),
					"Connect-Protocol-Version: 1", "Expect:", tenant };

	for (size_t i = 0; i < COUNT_OF(headers) && headers[i]; i++)
		client->headers = curl.curl_slist_append(client->headers, headers[i]);
	client->url = string_format("%.*s%s", length, options->url,
				    text_ends_with(options->url, SERVICE_PATH) ? "" : SERVICE_PATH);
}

struct error *push_client_create(struct push_options *options, struct push_client **client)
{
	struct push_client *own = *client = NEW(struct push_client);

	own->options = options;
	TRY(check_url(options, &own->is_local));
	TRY(push_client_load_library());
	/* The first handle initializes libcurl, which is not safe once other threads run. */
	CURL *first = curl.curl_easy_init();

	own->multi = first ? curl.curl_multi_init() : NULL;
	curl.curl_easy_cleanup(first);
	if (!own->multi)
		return error_create("libcurl cannot start; install libcurl4 again");
	(curl.curl_multi_setopt)(own->multi, CURLMOPT_MAXCONNECTS, (long)PUSH_MOST_REQUESTS);
	set_address(own);
	return NULL;
}

void push_client_destroy(struct push_client *client)
{
	if (client && client->multi) {
		curl.curl_multi_cleanup(client->multi);
		curl.curl_slist_free_all(client->headers);
		vector_deinit(&client->requests);
		free(client->url);
	}
	free(client);
}

static void set_credentials(struct request *request, struct push_options *options)
{
	secret_refresh(&options->secret);
	if (options->user) {
		SET(request, CURLOPT_USERNAME, options->user);
		SET(request, CURLOPT_PASSWORD, options->secret.value);
	} else if (options->secret.value) {
		SET(request, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		SET(request, CURLOPT_XOAUTH2_BEARER, options->secret.value);
	}
	if (options->certificates) {
		SET(request, CURLOPT_CAINFO, options->certificates);
		SET(request, CURLOPT_CAPATH, NULL);
	}
}

void push_client_post(struct push_client *client, const struct buffer *body, void *tag)
{
	struct request *request = NEW(struct request);

	request->tag = tag;
	request->handle = curl.curl_easy_init();
	SET(request, CURLOPT_URL, client->url);
	SET(request, CURLOPT_HTTPHEADER, client->headers);
	if (client->is_local)
		SET(request, CURLOPT_PROXY, "");
	set_credentials(request, client->options);
	SET(request, CURLOPT_USERAGENT, "sonde/" SONDE_VERSION);
	SET(request, CURLOPT_NOSIGNAL, 1L);
	SET(request, CURLOPT_TIMEOUT, TIMEOUT_SECONDS);
	SET(request, CURLOPT_ERRORBUFFER, request->error);
	SET(request, CURLOPT_WRITEFUNCTION, keep_answer);
	SET(request, CURLOPT_WRITEDATA, &request->answer);
	SET(request, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
	SET(request, CURLOPT_POSTFIELDS, body->data);
	/* Only a lack of memory fails these calls. push_client_take() then finds no handle. */
	if (curl.curl_multi_add_handle(client->multi, request->handle))
		curl.curl_easy_cleanup(TAKE(request->handle));
	vector_push(&client->requests, request);
}

void push_client_wait(struct push_client *client, uint64_t until)
{
	uint64_t now = clock_now();
	uint64_t time = MIN(until - MIN(until, now), LONGEST_WAIT);
	int running;

	curl.curl_multi_poll(client->multi, NULL, 0, (int)((time + MILLISECOND - 1) / MILLISECOND),
			     NULL);
	curl.curl_multi_perform(client->multi, &running);
}

void push_client_wake(struct push_client *client)
{
	curl.curl_multi_wakeup(client->multi);
}

/* A login page or a web interface answers 200 to anything. Pyroscope's answer is an empty message,
 * whose type a proxy may have changed. Media types have no case. */
static bool is_push_response(const char *type, size_t size)
{
	size_t length = strcspn(type, "; \t");

	if (length == strlen(CONTENT_TYPE) && !strncasecmp(type, CONTENT_TYPE, length))
		return true;
	return !size && !strcasestr(type, "html");
}

static void read_answer(struct request *request, struct push_result *result)
{
	const char *answer = buffer_text(&request->answer);
	const char *type = NULL;
	curl_off_t retry_after = 0;
	long status = 0;

	GET(request, CURLINFO_RESPONSE_CODE, &status);
	GET(request, CURLINFO_RETRY_AFTER, &retry_after);
	GET(request, CURLINFO_CONTENT_TYPE, &type);
	if (status / 100 == 2 && is_push_response(type ? type : "", request->answer.size))
		result->outcome = PUSH_ACCEPTED;
	/*
	 * Only a fault in the profile is final. A wrong secret or path can be mended, and the queue
	 * sent then.
	 */
	if (status == 400 || status == 413 || status == 415 || status == 422)
		result->outcome = PUSH_REJECTED;
	/* A gateway that got no answer itself. */
	result->is_unconfirmed = status == 502 || status == 504;
	result->retry_after = (uint64_t)MIN(MAX(retry_after, 0), 3600) * SECOND;
	snprintf(result->why, sizeof(result->why), "HTTP %ld%s %.*s", status,
		 status / 100 == 2 ? ", which is not Pyroscope's answer:" : "",
		 (int)strcspn(answer, "\r\n"), answer);
}

static void *end_request(struct push_client *client, size_t place, CURLcode code,
			 struct push_result *result)
{
	AUTO_FREE struct request *request = client->requests.items[place];
	curl_off_t sent = 0;

	client->requests.items[place] = client->requests.items[--client->requests.count];
	*result = (struct push_result){ .outcome = PUSH_RETRY };
	if (code) {
		GET(request, CURLINFO_SIZE_UPLOAD_T, &sent);
		result->is_unconfirmed = sent > 0;
		snprintf(result->why, sizeof(result->why), "%s",
			 *request->error ? request->error : curl.curl_easy_strerror(code));
	} else {
		read_answer(request, result);
	}
	curl.curl_multi_remove_handle(client->multi, request->handle);
	curl.curl_easy_cleanup(request->handle);
	buffer_deinit(&request->answer);
	return request->tag;
}

void *push_client_take(struct push_client *client, struct push_result *result)
{
	int left;
	const CURLMsg *done = curl.curl_multi_info_read(client->multi, &left);

	for (size_t i = 0; i < client->requests.count; i++) {
		if (client->requests.items[i]->handle == (done ? done->easy_handle : NULL))
			return end_request(client, i,
					   done ? done->data.result : CURLE_OUT_OF_MEMORY, result);
	}
	return NULL;
}

void *push_client_abandon(struct push_client *client, struct push_result *result)
{
	return client->requests.count ? end_request(client, 0, CURLE_OPERATION_TIMEDOUT, result)
				      : NULL;
}
