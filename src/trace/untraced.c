#include "trace/untraced.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "linux/procfs.h"
#include "trace/loss_report.h"
#include "trace/rundir.h"

#define MARK_PATH "/memfd:" UNTRACED_MARK
/* The name of the control file that the library of release 1.0 maps. */
#define FIRST_CONTROL_FILE "control"

int untraced_listen(void)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int));
	for (unsigned i = 0; i < NOTICE_SOCKET_COUNT; i++) {
		int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1,
				      NOTICE_SOCKET_PREFIX "%u", i);

		if (!bind(fd, (struct sockaddr *)&address,
			  (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)))
			return file_take(&fd);
	}
	return -1;
}

static bool concerns(const struct session_config *config, const struct notice *notice, uid_t sender)
{
	if (!config_traces_programs(config))
		return false;
	if (config->tag)
		return notice->tag == config->tag;
	return (!geteuid() || sender == geteuid()) &&
	       !strncmp(notice->parent, rundir_parent(), sizeof(notice->parent));
}

static ssize_t receive(int socket, struct notice *notice, struct ucred *sender)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(*sender))];
	struct msghdr received = { .msg_iov = &(struct iovec){ notice, sizeof(*notice) },
				   .msg_iovlen = 1,
				   .msg_control = control,
				   .msg_controllen = sizeof(control) };
	ssize_t size = recvmsg(socket, &received, 0);
	const struct cmsghdr *first = size < 0 ? NULL : CMSG_FIRSTHDR(&received);

	if (!first || first->cmsg_type != SCM_CREDENTIALS)
		return MIN(size, 0);
	memcpy(sender, CMSG_DATA(first), sizeof(*sender));
	return size;
}

void untraced_collect(int socket, const struct session_config *config, struct untraced_list *list)
{
	struct notice notice;
	struct ucred sender = { 0 };
	ssize_t size;

	/* Anyone may send, and must not keep the drainer from its work. */
	for (int i = 0; i < SOMAXCONN && (size = receive(socket, &notice, &sender)) >= 0; i++) {
		if (size != sizeof(notice) || !concerns(config, &notice, sender.uid) ||
		    list->count++ >= MOST_NAMED_UNTRACED)
			continue;
		struct untraced_process *process = &list->first[list->count - 1];

		*process = (struct untraced_process){ sender.pid, .cause = notice.cause };
		memcpy(process->name, notice.name, sizeof(notice.name));
	}
}

/* What follows PARENT/sonde-UID/ in the path, or NULL. */
static const char *name_in_rundir(const char *path)
{
	size_t length = strlen(rundir_parent());
	bool is_below = !strncmp(path, rundir_parent(), length) &&
			text_starts_with(path + length, "/" RUNDIR_PREFIX);
	const char *slash = is_below ? strchr(path + length + 1, '/') : NULL;

	return slash ? slash + 1 : NULL;
}

static void find_reason(void *context, const struct mapped_range *range)
{
	const char **reason = context;
	const char *name = name_in_rundir(range->path);

	if (name && !strcmp(name, FIRST_CONTROL_FILE))
		*reason = "it has the library of Sonde 1.0; link it again, or only restart it if "
			  "that is the shared library";
	if (name && !strcmp(name, CONTROL_FILE DELETED_SUFFIX))
		*reason = "its runtime folder has been deleted; restart it";
	if (!text_starts_with(range->path, MARK_PATH))
		return;
	AUTO_FREE char *ours = string_format(":%s" DELETED_SUFFIX, rundir_parent());
	char *rest = NULL;
	uint32_t cause = (uint32_t)strtoul(range->path + strlen(MARK_PATH), &rest, 10);

	if (!strcmp(rest, ours))
		*reason = loss_cause_of_untraced(cause);
}

static bool is_named(const struct untraced_list *list, int32_t pid)
{
	for (size_t i = 0; list && i < MIN(list->count, MOST_NAMED_UNTRACED); i++) {
		if (list->first[i].pid == pid)
			return true;
	}
	return false;
}

void untraced_report_running(const char *verdict, const struct untraced_list *named)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };
	LOCAL_BUFFER(name);

	procfs_list_processes(&pids);
	vector_each(pid, &pids) {
		const char *reason = NULL;

		procfs_each_range((int32_t)*pid, find_reason, (void *)&reason);
		if (reason && !is_named(named, (int32_t)*pid) &&
		    procfs_thread_name((int32_t)*pid, &name))
			message("pid %u (%s) %s: %s", *pid, buffer_text(&name), verdict, reason);
	}
}
