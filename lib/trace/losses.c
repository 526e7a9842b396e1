#include "trace/losses.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "trace/rundir_files.h"

/* MFD_NAME_MAX_LEN */
#define LONGEST_MEMFD_NAME 249

enum loss_cause loss_cause_of(int error)
{
	switch (error) {
	case ENOSPC:
	case EDQUOT:
	case EFAULT: /* where a store would have raised SIGBUS */
		return LOSS_FILE_SYSTEM;
	case EFBIG:
		return LOSS_FILE_SIZE;
	case EMFILE:
	case ENFILE:
		return LOSS_DESCRIPTORS;
	case ENOMEM:
	case EAGAIN:
		return LOSS_ADDRESS_SPACE;
	default:
		return LOSS_UNREACHABLE;
	}
}

/* Zeroes the counter: a thread may have counted for its former channel after it was freed. */
static bool claim(struct loss_counter *counter, uint64_t channel)
{
	uint64_t unused = 0;

	if (!__atomic_compare_exchange_n(&counter->channel, &unused, COUNTER_BEING_CLAIMED, false,
					 __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
		return false;
	STORE(counter->first_at, 0);
	for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		STORE(counter->counts[cause], 0);
	STORE(counter->channel, channel);
	return true;
}

struct loss_counter *loss_counter_find(enum session_owner owner, uint64_t channel)
{
	struct loss_counter *counters = initial_rundir.counters->losses[owner];

	for (size_t i = 0; i < LOSS_COUNTER_COUNT; i++) {
		struct loss_counter *counter = &counters[(channel + i) % LOSS_COUNTER_COUNT];

		if (claim(counter, channel) || LOAD(counter->channel) == channel)
			return counter;
	}
	return NULL;
}

void loss_counter_add(struct loss_counter *counter, enum loss_cause cause, uint64_t now)
{
	if (!counter)
		return;
	if (!LOAD(counter->first_at))
		STORE(counter->first_at, now);
	STORE(counter->last_at, now);
	__atomic_add_fetch(&counter->counts[cause], 1, __ATOMIC_RELEASE);
}

/* An abstract socket is reached from any root folder and as any user, and needs no space. */
void report_untraced(enum loss_cause cause, uint64_t tag, const char *parent)
{
	AUTO_CLOSE int fd = (int)syscall(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct notice notice = { tag, .cause = cause };
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	prctl(PR_GET_NAME, notice.name);
	stpcpy(notice.parent, parent);
	for (unsigned i = 0; fd >= 0 && i < NOTICE_SOCKET_COUNT; i++) {
		char *end = put_number(stpcpy(address.sun_path + 1, NOTICE_SOCKET_PREFIX), i, 10);

		syscall(SYS_sendto, fd, &notice, sizeof(notice), MSG_DONTWAIT | MSG_NOSIGNAL,
			&address, end - (char *)&address);
	}
}

void mark_untraced(enum loss_cause cause)
{
	char name[FILE_NAME_SIZE + LONGEST_PARENT];

	stpcpy(stpcpy(put_number(stpcpy(name, UNTRACED_MARK), cause, 10), ":"),
	       initial_rundir.parent);
	name[LONGEST_MEMFD_NAME] = '\0';
	AUTO_CLOSE int fd = (int)syscall(SYS_memfd_create, name, MFD_CLOEXEC);

	if (fd >= 0)
		reserve(fd, SHARED_PAGE);
}
