#include "watch/socket_address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/output.h"
#include "base/parse.h"
#include "base/text.h"
#include "base/trust.h"

#define BACKLOG 32
#define UNIX_PREFIX "unix:"

static char *without_brackets(const char *host, size_t length)
{
	bool has_brackets = length > 1 && *host == '[' && host[length - 1] == ']';

	return string_format("%.*s", (int)length - 2 * has_brackets, host + has_brackets);
}

bool host_is_loopback(const char *host)
{
	AUTO_FREE char *bare = without_brackets(host, strlen(host));
	struct in6_addr six;
	struct in_addr four;

	return !strcasecmp(bare, "localhost") ||
	       (inet_pton(AF_INET, bare, &four) == 1 &&
		ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET) ||
	       (inet_pton(AF_INET6, bare, &six) == 1 &&
		!memcmp(&six, &in6addr_loopback, sizeof(six)));
}

static struct error *cannot_listen(const char *address)
{
	return error_advise(error_system(errno, "cannot listen on %s", address),
			    "give --listen another address");
}

/* Whether the socket's file is left over from a killed watcher. */
static bool is_abandoned(const struct sockaddr_un *address)
{
	AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct stat status;

	return !lstat(address->sun_path, &status) && S_ISSOCK(status.st_mode) &&
	       status.st_uid == geteuid() &&
	       connect(probe, (const struct sockaddr *)address, sizeof(*address)) &&
	       errno == ECONNREFUSED;
}

static struct error *listen_on_path(struct listening_socket *listening, const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!*path || strlen(path) >= sizeof(address.sun_path))
		return error_usage("a socket's path has 1 to %zu bytes; give --listen another",
				   sizeof(address.sun_path) - 1);
	AUTO_CLOSE int folder = trust_open_parent(path);

	if (folder < 0)
		return error_advise(trust_error(errno, "listen on", path),
				    "give --listen another address");
	/* Binds through the folder that was checked, which nobody can swap for a link. */
	if (snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", folder,
		     text_base_name(path)) >= (int)sizeof(address.sun_path))
		return error_usage(
			"the socket's own name is too long; give --listen a shorter one");
	if (is_abandoned(&address))
		unlinkat(folder, text_base_name(path), 0);
	listening->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* Linux gives the file the socket's own mode, so it is never open to others. */
	if (listening->fd < 0 || fchmod(listening->fd, OUTPUT_PRIVATE) ||
	    bind(listening->fd, (struct sockaddr *)&address, sizeof(address)))
		return cannot_listen(path);
	listening->name = string_copy(path);
	listening->is_unix = true;
	listening->folder = file_take(&folder);
	return listen(listening->fd, BACKLOG) ? cannot_listen(path) : NULL;
}

static struct error *listen_on_port(struct listening_socket *listening,
				    const struct addrinfo *found, const char *address,
				    bool has_token)
{
	struct sockaddr_storage bound;
	socklen_t size = sizeof(bound);
	char host[NI_MAXHOST] = "";
	char port[NI_MAXSERV] = "";

	getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof(host), NULL, 0, NI_NUMERICHOST);
	if (!has_token && !host_is_loopback(host))
		return error_usage("other machines can reach %s, so it needs a token; give "
				   "--token-file FILE, or set SONDE_TOKEN",
				   address);
	listening->fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listening->fd < 0 ||
	    setsockopt(listening->fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(listening->fd, found->ai_addr, found->ai_addrlen) ||
	    listen(listening->fd, BACKLOG) ||
	    getsockname(listening->fd, (struct sockaddr *)&bound, &size))
		return cannot_listen(address);
	getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof(port), NI_NUMERICSERV);
	listening->name = string_format(
		found->ai_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s", host, port);
	return NULL;
}

struct error *listening_socket_init(struct listening_socket *listening, const char *address,
				    bool has_token)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(address, ':');
	const char *port = colon ? colon + 1 : address;
	AUTO_FREE char *host = without_brackets(address, colon ? (size_t)(colon - address) : 0);
	struct addrinfo *found;
	uint64_t number;

	*listening = (struct listening_socket){ .fd = -1 };
	if (text_starts_with(address, UNIX_PREFIX))
		return listen_on_path(listening, address + strlen(UNIX_PREFIX));
	if (strchr(address, '/') && !strstr(address, "://"))
		return listen_on_path(listening, address);
	if (!parse_unsigned(port, &number) || number > UINT16_MAX ||
	    getaddrinfo(!*host || !strcmp(host, "localhost") ? "127.0.0.1" : host, port, &hints,
			&found))
		return error_usage("--listen takes PORT, IP:PORT or a socket's path, such as 6060 "
				   "or /run/sonde.sock, and not '%s'",
				   address);
	struct error *error = listen_on_port(listening, found, address, has_token);

	freeaddrinfo(found);
	return error;
}

void listening_socket_deinit(struct listening_socket *listening)
{
	if (listening->is_unix) {
		unlinkat(listening->folder, text_base_name(listening->name), 0);
		file_close(&listening->folder);
	}
	file_close(&listening->fd);
	free(TAKE(listening->name));
}
