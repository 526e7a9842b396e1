/*
 * A request for a profile is suspended until its seconds have passed, and is then answered from the
 * flight recorder.
 */
#include "watch/http_server.h"

#include <microhttpd.h>
#include <poll.h>

#include "base/clock.h"
#include "base/dynamic_library.h"
#include "base/file.h"
#include "base/message.h"
#include "base/parse.h"
#include "base/text.h"
#include "formats/pprof/writer.h"
#include "watch/excerpt.h"
#include "watch/socket_address.h"
#include "watch/store_profile.h"

#define PROFILE_PATH "/debug/pprof/profile"
#define METRICS_PATH "/metrics"
#define USUAL_SECONDS 30
#define MOST_SECONDS 300
#define MOST_PROFILES 4
#define MOST_CONNECTIONS 32
#define CONNECTION_MEMORY (16 * KIB)
#define IDLE_SECONDS 10
#define PLAIN_TEXT "text/plain; charset=utf-8"

static struct {
	__typeof__(MHD_start_daemon) *MHD_start_daemon;
	__typeof__(MHD_stop_daemon) *MHD_stop_daemon;
	__typeof__(MHD_run) *MHD_run;
	__typeof__(MHD_get_daemon_info) *MHD_get_daemon_info;
	__typeof__(MHD_get_connection_info) *MHD_get_connection_info;
	__typeof__(MHD_lookup_connection_value) *MHD_lookup_connection_value;
	__typeof__(MHD_basic_auth_get_username_password) *MHD_basic_auth_get_username_password;
	__typeof__(MHD_suspend_connection) *MHD_suspend_connection;
	__typeof__(MHD_resume_connection) *MHD_resume_connection;
	__typeof__(MHD_create_response_from_buffer) *MHD_create_response_from_buffer;
	__typeof__(MHD_add_response_header) *MHD_add_response_header;
	__typeof__(MHD_queue_response) *MHD_queue_response;
	__typeof__(MHD_destroy_response) *MHD_destroy_response;
} http;

/* A request for a profile that is under way. */
struct scrape {
	struct MHD_Connection *connection; /* NULL if the slot is free */
	uint64_t from;
	uint64_t until;
	bool is_full; /* has threads, and ignores a profile store's limits */
	bool is_suspended;
};

/*
 * A connection's deadline. libmicrohttpd's own timeout is only for silence, and a client could send
 * a byte now and then.
 */
struct client {
	struct MHD_Connection *connection; /* NULL if the slot is free */
	uint64_t deadline;		   /* for its next request; 0 while one is being answered */
};

struct http_server {
	struct listen_options *options;
	struct flight_recorder *recorder;
	void (*write_metrics)(void *context, struct buffer *out);
	void *context;
	struct listening_socket socket;
	struct MHD_Daemon *daemon;
	bool is_closing; /* so no request may be suspended any more */
	struct scrape scrapes[MOST_PROFILES];
	struct client clients[MOST_CONNECTIONS];
};

struct error *http_server_load_library(void)
{
	static const struct dynamic_library_function functions[] = {
		DYNAMIC_LIBRARY_FUNCTION(http, MHD_start_daemon),
		DYNAMIC_LIBRARY_FUNCTION(http, MHD_stop_daemon),
		DYNAMIC_LIBRARY_FUNCTION(http, MHD_run),
		DYNAMIC_LIBRARY_FUNCTION(http, MHD_get_daemon_info),
		DYNAMIC_LIBRARY_FUNCTION(http, MHD_get_connection_info),
		DYNAMIC_LIBRARY_FUNCTION(http, MHD_lookup_connection_value),
		DYNAMIC_LIBRARY_FUNCTION(http, MHD_basic_auth_get_username_password),
		DYNAMIC_LIBRARY_FUNCTION(http, MHD_suspend_connection),
		DYNAMIC_LIBRARY_FUNCTION(http, MHD_resume_connection),
		DYNAMIC_LIBRARY_FUNCTION(http, MHD_create_response_from_buffer),
		DYNAMIC_LIBRARY_FUNCTION(http, MHD_add_response_header),
		DYNAMIC_LIBRARY_FUNCTION(http, MHD_queue_response),
		DYNAMIC_LIBRARY_FUNCTION(http, MHD_destroy_response),
	};

	return dynamic_library_load("--listen", "libmicrohttpd.so.12", "libmicrohttpd12", functions,
				    COUNT_OF(functions));
}

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, const char *type,
			     const char *body, size_t size)
{
	struct MHD_Response *response =
		http.MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);

	if (!response)
		return MHD_NO;
	http.MHD_add_response_header(response, "Content-Type", type);
	http.MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	/* With this, `go tool pprof` shows the text of an error. */
	if (status != MHD_HTTP_OK)
		http.MHD_add_response_header(response, "X-Go-Pprof", "1");
	if (status == MHD_HTTP_UNAUTHORIZED)
		http.MHD_add_response_header(response, "WWW-Authenticate", "Basic realm=\"sonde\"");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		http.MHD_add_response_header(response, "Allow", "GET");
	enum MHD_Result result = http.MHD_queue_response(connection, status, response);

	http.MHD_destroy_response(response);
	return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
	return reply(connection, status, PLAIN_TEXT, why, strlen(why));
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
	const char *value = http.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);

	return value ? value : "";
}

/* `go tool pprof` can send no header of its own, but it can send a password. */
static bool has_token(struct http_server *server, struct MHD_Connection *connection)
{
	const char *authorization = header(connection, "Authorization");
	AUTO_FREE char *password = NULL;

	if (!secret_refresh(&server->options->token))
		return false;
	if (!strncasecmp(authorization, "Bearer ", strlen("Bearer ")))
		return secret_matches(&server->options->token, authorization + strlen("Bearer "));
	free(http.MHD_basic_auth_get_username_password(connection, &password));
	return password && secret_matches(&server->options->token, password);
}

/* Guards against DNS rebinding, by which a web page could reach loopback and read the answer. */
static bool names_loopback(struct MHD_Connection *connection)
{
	AUTO_FREE char *host = string_copy(header(connection, "Host"));
	char *colon = strrchr(host, ':');

	if (colon && !strchr(colon, ']'))
		*colon = '\0';
	return !*host || host_is_loopback(host);
}

static enum MHD_Result begin_profile(struct http_server *server, struct MHD_Connection *connection,
				     void **state)
{
	const char *text =
		http.MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds");
	const char *full =
		http.MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "full");
	uint64_t seconds = USUAL_SECONDS;
	uint64_t now = clock_now();

	if (text && (!parse_unsigned(text, &seconds) || !seconds || seconds > MOST_SECONDS))
		return refuse(connection, MHD_HTTP_BAD_REQUEST,
			      "seconds takes a whole number from 1 to 300\n");
	if (full && strcmp(full, "0") != 0 && strcmp(full, "1") != 0)
		return refuse(connection, MHD_HTTP_BAD_REQUEST, "full takes 0 or 1\n");
	for (struct scrape *scrape = server->scrapes; scrape < server->scrapes + MOST_PROFILES;
	     scrape++) {
		if (scrape->connection)
			continue;
		*scrape = (struct scrape){ connection, now, now + seconds * SECOND,
					   .is_full = full && *full == '1', .is_suspended = true };
		*state = scrape;
		http.MHD_suspend_connection(connection);
		return MHD_YES;
	}
	return refuse(connection, MHD_HTTP_TOO_MANY_REQUESTS,
		      "4 profiles are being taken; try again when one has ended\n");
}

static enum MHD_Result finish_profile(struct http_server *server, const struct scrape *scrape)
{
	CLEANUP(excerpt_deinit) struct excerpt excerpt;
	CLEANUP(timeline_deinit) struct timeline timeline;
	LOCAL_BUFFER(body);

	excerpt_init(&excerpt, server->recorder, scrape->from, scrape->until);
	excerpt_make_timeline(&excerpt, &timeline);
	if (scrape->is_full)
		pprof_encode(&timeline, (struct pprof_style){ .labels = PPROF_THREAD_NAMES },
			     &body);
	else
		store_profile_fit(&timeline, timeline.samples.items, timeline.samples.count, &body);
	return reply(scrape->connection, MHD_HTTP_OK, "application/octet-stream", body.data,
		     body.size);
}

static enum MHD_Result route(struct http_server *server, struct MHD_Connection *connection,
			     const char *path, void **state)
{
	LOCAL_BUFFER(body);

	if (!strcmp(path, PROFILE_PATH))
		return begin_profile(server, connection, state);
	if (strcmp(path, METRICS_PATH) != 0)
		return refuse(connection, MHD_HTTP_NOT_FOUND,
			      "Sonde serves " PROFILE_PATH "?seconds=N and " METRICS_PATH "\n");
	server->write_metrics(server->context, &body);
	return reply(connection, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", body.data,
		     body.size);
}

/* Overwrites the slot of `connection`, or with NULL a free slot. */
static void replace_client(struct http_server *server, const struct MHD_Connection *connection,
			   struct client client)
{
	for (size_t i = 0; i < MOST_CONNECTIONS; i++) {
		if (server->clients[i].connection == connection) {
			server->clients[i] = client;
			return;
		}
	}
}

static struct client idle_client(struct MHD_Connection *connection)
{
	return (struct client){ connection, clock_now() + IDLE_SECONDS * SECOND };
}

static void follow_connection(void *context, struct MHD_Connection *connection, void **unused,
			      enum MHD_ConnectionNotificationCode what)
{
	(void)unused;
	if (what == MHD_CONNECTION_NOTIFY_STARTED)
		replace_client(context, NULL, idle_client(connection));
	else
		replace_client(context, connection, (struct client){ 0 });
}

/* Called when the headers have come, when the request has ended, and after it is resumed. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *body,
			      size_t *body_size, void **state) /* NOLINT(*-non-const-parameter) */
{
	struct http_server *server = context;

	(void)version;
	(void)body;
	if (*body_size)
		return MHD_NO;
	if (*state == server && server->is_closing)
		return MHD_NO;
	if (*state == server) {
		replace_client(server, connection, (struct client){ connection, 0 });
		return route(server, connection, path, state);
	}
	if (*state)
		return clock_now() < ((struct scrape *)*state)->until
			       ? refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
					"the watch has ended\n")
			       : finish_profile(server, *state);
	if (server->options->token.value && !has_token(server, connection))
		return refuse(connection, MHD_HTTP_UNAUTHORIZED,
			      "send the token as a bearer token, or as the password\n");
	if (!server->options->token.value && !server->socket.is_unix && !names_loopback(connection))
		return refuse(connection, MHD_HTTP_FORBIDDEN,
			      "without a token, ask for localhost or a loopback address\n");
	if (strcmp(method, "GET") != 0)
		return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served\n");
	*state = server;
	return MHD_YES;
}

static void forget_request(void *context, struct MHD_Connection *connection, void **state,
			   enum MHD_RequestTerminationCode why)
{
	(void)why;
	replace_client(context, connection, idle_client(connection));
	if (*state && *state != context)
		*(struct scrape *)*state = (struct scrape){ 0 };
}

struct error *http_server_create(struct listen_options *options, struct flight_recorder *recorder,
				 void (*write_metrics)(void *context, struct buffer *out),
				 void *context, struct http_server **server)
{
	struct http_server *own = *server = NEW(struct http_server);

	*own = (struct http_server){ options, recorder, write_metrics, context, .socket.fd = -1 };
	TRY(http_server_load_library());
	TRY(listening_socket_init(&own->socket, options->address, options->token.value));
	own->daemon = http.MHD_start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, handle, own,
		MHD_OPTION_LISTEN_SOCKET, own->socket.fd, MHD_OPTION_CONNECTION_LIMIT,
		MOST_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_NOTIFY_COMPLETED,
		forget_request, own, MHD_OPTION_NOTIFY_CONNECTION, follow_connection, own,
		MHD_OPTION_END);
	if (!own->daemon)
		return error_create("libmicrohttpd cannot serve %s; give --listen another address",
				    own->socket.name);
	/* libmicrohttpd now owns the socket. */
	own->socket.fd = -1;
	message("listening on %s", own->socket.name);
	return NULL;
}

static void resume(struct scrape *scrape)
{
	scrape->is_suspended = false;
	http.MHD_resume_connection(scrape->connection);
}

void http_server_destroy(struct http_server *server)
{
	if (!server)
		return;
	server->is_closing = true;
	for (size_t i = 0; i < MOST_PROFILES; i++) {
		if (server->scrapes[i].is_suspended)
			resume(&server->scrapes[i]);
	}
	if (server->daemon) {
		http.MHD_run(server->daemon);
		http.MHD_stop_daemon(server->daemon);
	}
	listening_socket_deinit(&server->socket);
	free(server);
}

int http_server_fd(const struct http_server *server)
{
	return http.MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

static int socket_of(struct MHD_Connection *connection)
{
	return http.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
		->connect_fd;
}

/* libmicrohttpd does not poll a suspended connection. */
static bool has_hung_up(const struct scrape *scrape)
{
	return poll(&(struct pollfd){ .fd = socket_of(scrape->connection), .events = POLLRDHUP }, 1,
		    0) > 0;
}

void http_server_step(struct http_server *server, uint64_t now)
{
	if (!server)
		return;
	for (struct scrape *scrape = server->scrapes; scrape < server->scrapes + MOST_PROFILES;
	     scrape++) {
		if (scrape->is_suspended &&
		    (now >= scrape->until + SAMPLE_DELAY || has_hung_up(scrape)))
			resume(scrape);
	}
	for (size_t i = 0; i < MOST_CONNECTIONS; i++) {
		if (server->clients[i].deadline && now > server->clients[i].deadline)
			shutdown(socket_of(server->clients[i].connection), SHUT_RDWR);
	}
	http.MHD_run(server->daemon);
}

uint64_t http_server_needs_from(const struct http_server *server)
{
	uint64_t from = UINT64_MAX;

	for (size_t i = 0; server && i < MOST_PROFILES; i++)
		from = server->scrapes[i].connection ? MIN(from, server->scrapes[i].from) : from;
	return from;
}
