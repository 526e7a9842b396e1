#include "live/watch/push_client.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/library.h"
#include "base/text.h"
#include "live/watch/socket_address.h"

#define SERVICE_PATH "/push.v1.PusherService/Push"
#define TIMEOUT_SECONDS 30L
#define ANSWER_KEPT 200

static struct {
	__typeof__(curl_easy_init) *curl_easy_init;
	__typeof__(curl_easy_cleanup) *curl_easy_cleanup;
	__typeof__(curl_easy_setopt) *curl_easy_setopt;
	__typeof__(curl_easy_getinfo) *curl_easy_getinfo;
	__typeof__(curl_easy_perform) *curl_easy_perform;
	__typeof__(curl_easy_strerror) *curl_easy_strerror;
	__typeof__(curl_slist_append) *curl_slist_append;
	__typeof__(curl_slist_free_all) *curl_slist_free_all;
} curl;

/* In parentheses, since libcurl's header has macros of these names. */
#define SET(client, option, value) (curl.curl_easy_setopt)((client)->handle, option, value)
#define GET(client, item, result) (curl.curl_easy_getinfo)((client)->handle, item, result)

struct push_client {
	struct push_plan *plan;
	const _Atomic uint64_t *deadline;
	CURL *handle;
	struct curl_slist *headers;
	struct buffer answer;
	char error[CURL_ERROR_SIZE];
};

struct error *push_client_load_library(void)
{
	static const struct library_function functions[] = {
		LIBRARY_FUNCTION(curl, curl_easy_init),
		LIBRARY_FUNCTION(curl, curl_easy_cleanup),
		LIBRARY_FUNCTION(curl, curl_easy_setopt),
		LIBRARY_FUNCTION(curl, curl_easy_getinfo),
		LIBRARY_FUNCTION(curl, curl_easy_perform),
		LIBRARY_FUNCTION(curl, curl_easy_strerror),
		LIBRARY_FUNCTION(curl, curl_slist_append),
		LIBRARY_FUNCTION(curl, curl_slist_free_all),
	};

	return library_load("--push", "libcurl.so.4", "libcurl4", functions, COUNT_OF(functions));
}

static struct error *check_url(const struct push_plan *plan, bool *is_local)
{
	bool is_secure = text_starts_with(plan->url, "https://");

	if ((!is_secure && !text_starts_with(plan->url, "http://")) || strpbrk(plan->url, "?# \\"))
		return error_usage(
			"--push takes the server's URL, such as https://pyroscope.example:4040");
	const char *start = strstr(plan->url, "//") + 2;
	AUTO_FREE char *host = string_format("%.*s", (int)strcspn(start, "/"), start);

	if (strchr(host, '@'))
		return error_usage("every user can read a password in a command line; use "
				   "--push-user and --push-secret-file");
	host[*host == '[' ? MIN(strcspn(host, "]") + 1, strlen(host)) : strcspn(host, ":")] = '\0';
	*is_local = host_is_loopback(host);
	if (!*host)
		return error_usage(
			"--push names no host; give a URL such as https://pyroscope.example:4040");
	if (plan->secret.value && !is_secure && !*is_local)
		return error_usage("the secret would cross the network in the clear; give --push "
				   "an https:// URL");
	if (plan->user && !plan->secret.value)
		return error_usage("--push-user needs a password; give --push-secret-file FILE, or "
				   "set SONDE_PUSH_SECRET");
	if (plan->certificates && access(plan->certificates, R_OK))
		return error_advise(error_system(errno, "cannot read %s", plan->certificates),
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

static int is_past_deadline(void *context, curl_off_t to_receive, curl_off_t received,
			    curl_off_t to_send, curl_off_t sent)
{
	(void)to_receive;
	(void)received;
	(void)to_send;
	(void)sent;
	return clock_now() >= *((const struct push_client *)context)->deadline;
}

static void set_address(struct push_client *client, bool is_local)
{
	const struct push_plan *plan = client->plan;
	int length = (int)strlen(plan->url) - text_ends_with(plan->url, "/");
	AUTO_FREE char *url =
		string_format("%.*s%s", length, plan->url,
			      text_ends_with(plan->url, SERVICE_PATH) ? "" : SERVICE_PATH);
	AUTO_FREE char *tenant =
		plan->tenant ? string_format("X-Scope-OrgID: %s", plan->tenant) : NULL;
	const char *const headers[] = { "Content-Type: application/proto",
					"Connect-Protocol-Version: 1", "Expect:", tenant };

	for (size_t i = 0; i < COUNT_OF(headers) && headers[i]; i++)
		client->headers = curl.curl_slist_append(client->headers, headers[i]);
	SET(client, CURLOPT_URL, url);
	SET(client, CURLOPT_HTTPHEADER, client->headers);
	if (is_local)
		SET(client, CURLOPT_PROXY, "");
	if (plan->certificates) {
		SET(client, CURLOPT_CAINFO, plan->certificates);
		SET(client, CURLOPT_CAPATH, NULL);
	}
}

struct error *push_client_create(struct push_plan *plan, const _Atomic uint64_t *deadline,
				 struct push_client **client)
{
	struct push_client *own = *client = NEW(struct push_client);
	bool is_local = false;

	*own = (struct push_client){ plan, .deadline = deadline };
	TRY(check_url(plan, &is_local));
	TRY(push_client_load_library());
	own->handle = curl.curl_easy_init();
	if (!own->handle)
		return error_create("libcurl cannot start; install libcurl4 again");
	set_address(own, is_local);
	SET(own, CURLOPT_USERAGENT, "sonde/" SONDE_VERSION);
	SET(own, CURLOPT_NOSIGNAL, 1L);
	SET(own, CURLOPT_TIMEOUT, TIMEOUT_SECONDS);
	SET(own, CURLOPT_ERRORBUFFER, own->error);
	SET(own, CURLOPT_WRITEFUNCTION, keep_answer);
	SET(own, CURLOPT_WRITEDATA, &own->answer);
	SET(own, CURLOPT_XFERINFOFUNCTION, is_past_deadline);
	SET(own, CURLOPT_XFERINFODATA, own);
	SET(own, CURLOPT_NOPROGRESS, 0L);
	return NULL;
}

void push_client_destroy(struct push_client *client)
{
	if (client && client->handle) {
		curl.curl_easy_cleanup(client->handle);
		curl.curl_slist_free_all(client->headers);
		buffer_deinit(&client->answer);
	}
	free(client);
}

static void set_credentials(struct push_client *client)
{
	struct push_plan *plan = client->plan;

	secret_refresh(&plan->secret);
	if (plan->user) {
		SET(client, CURLOPT_USERNAME, plan->user);
		SET(client, CURLOPT_PASSWORD, plan->secret.value);
	} else if (plan->secret.value) {
		SET(client, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		SET(client, CURLOPT_XOAUTH2_BEARER, plan->secret.value);
	}
}

/* Only a fault of the profile's own is final. A wrong secret or path can be mended, and the spool
 * sent then. */
static enum push_outcome outcome_of(long status)
{
	if (status / 100 == 2)
		return PUSH_TAKEN;
	return status == 400 || status == 413 || status == 415 || status == 422 ? PUSH_REJECTED
										: PUSH_PUT_OFF;
}

struct push_result push_client_post(struct push_client *client, const struct buffer *body)
{
	struct push_result result = { .outcome = PUSH_PUT_OFF };
	curl_off_t retry_after = 0;
	long status = 0;

	set_credentials(client);
	SET(client, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
	SET(client, CURLOPT_POSTFIELDS, body->data);
	client->answer.size = 0;
	*client->error = '\0';
	CURLcode code = curl.curl_easy_perform(client->handle);

	if (code) {
		snprintf(result.why, sizeof(result.why), "%s",
			 *client->error ? client->error : curl.curl_easy_strerror(code));
		return result;
	}
	GET(client, CURLINFO_RESPONSE_CODE, &status);
	GET(client, CURLINFO_RETRY_AFTER, &retry_after);
	const char *answer = buffer_text(&client->answer);
	const char *type = NULL;

	GET(client, CURLINFO_CONTENT_TYPE, &type);
	/* A login page or a web interface answers 200 to anything. */
	result.outcome = status / 100 == 2 && type && text_starts_with(type, "text/html")
				 ? PUSH_PUT_OFF
				 : outcome_of(status);
	result.retry_after = (uint64_t)MIN(MAX(retry_after, 0), 3600) * SECOND;
	snprintf(result.why, sizeof(result.why), "HTTP %ld %.*s", status,
		 (int)strcspn(answer, "\r\n"), answer);
	return result;
}
