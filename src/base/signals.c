#include "base/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "base/file.h"

void signals_init(struct signals *signals)
{
	struct sigaction hangup;
	sigset_t set;

	*signals = (struct signals){ 0 };
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGCHLD);
	/* nohup ignores it so that the recording outlives the terminal. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	signals->taken = set;
	signals->fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	/* Blocked rather than ignored, which a command would inherit. A write then fails instead.
	 */
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &set, &signals->inherited_mask);
}

void signals_deinit(struct signals *signals)
{
	file_close(&signals->fd);
}

void signals_take_switches(struct signals *signals)
{
	sigaddset(&signals->taken, SIGUSR2);
	sigprocmask(SIG_BLOCK, &signals->taken, NULL);
	signalfd(signals->fd, &signals->taken, 0);
}

bool signals_ask_to_stop(struct signals *signals)
{
	struct signalfd_siginfo signal;
	bool asks = false;

	while (read(signals->fd, &signal, sizeof(signal)) == sizeof(signal)) {
		signals->asks_to_switch |= signal.ssi_signo == SIGUSR2;
		if (signal.ssi_signo == SIGCHLD || signal.ssi_signo == SIGUSR2)
			continue;
		asks = true;
		signals->came_from_terminal = signal.ssi_code == SI_KERNEL;
	}
	return asks;
}
