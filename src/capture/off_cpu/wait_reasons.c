#include "capture/off_cpu/wait_reasons.h"

/* The starts of names, less their leading underscores and whatever precedes "sys_". Kernels differ
 * in what they inline. */
static const char *const starts[REASON_COUNT] = {
	[REASON_SLEEP] =
		"do_nanosleep hrtimer_nanosleep common_nsleep alarm_timer_nsleep timerfd_read "
		"sys_pause sigsuspend do_sigtimedwait msleep usleep_range",
	[REASON_LOCK] =
		"futex do_futex mutex_lock rt_mutex rwsem_down percpu_rwsem percpu_down down_read "
		"down_write down_common locks_lock flock_lock fcntl_setlk do_lock_file "
		"do_semtimedop",
	[REASON_DISK] =
		"io_schedule folio_wait wait_on_page wait_on_buffer blk_ submit_bio jbd2_ xlog_ "
		"vfs_fsync do_fsync ksys_sync sync_inodes balance_dirty_pages",
	[REASON_NETWORK] =
		"sk_wait sk_stream skb_wait sock_ tcp_ udp_ inet_ inet6_ unix_ netlink_ packet_ "
		"vsock_ rpc_ p9_client ceph_",
	[REASON_PIPE] = "pipe_ anon_pipe_ fifo_ wait_for_partner",
	[REASON_PAGE_FAULT] =
		"handle_mm_fault do_user_addr_fault asm_exc_page_fault handle_userfault",
	[REASON_POLL] = "ep_poll do_epoll_ do_select sys_select sys_poll sys_ppoll do_poll "
			"poll_schedule_timeout",
	[REASON_CHILD] = "kernel_wait wait_for_vfork",
};

static bool starts_with_any(const char *name, const char *words)
{
	for (size_t length; words && *words; words += length + (words[length] == ' ')) {
		length = strcspn(words, " ");
		if (!strncmp(name, words, length))
			return true;
	}
	return false;
}

enum wait_reason reason_of_function(const char *name)
{
	/* The one name that is also the start of others. */
	if (!strcmp(name, "do_wait"))
		return REASON_CHILD;
	name = strstr(name, "_sys_") ? strstr(name, "_sys_") : name;
	name += strspn(name, "_");
	for (int reason = 0; reason < REASON_COUNT; reason++) {
		if (starts_with_any(name, starts[reason]))
			return reason;
	}
	return REASON_OTHER;
}

void reason_cache_deinit(struct reason_cache *cache)
{
	vector_deinit(&cache->by_location);
}

enum wait_reason reason_of_stack(struct reason_cache *cache, const struct profile *profile,
				 stack_id stack)
{
	enum wait_reason found = REASON_OTHER;

	for (; stack; stack = profile->stacks.items[stack].caller) {
		location_id id = profile->stacks.items[stack].location;

		if (profile_module_of(profile, id)->kind != MODULE_KERNEL)
			break;
		uint8_t *known = vector_slot(&cache->by_location, id);

		if (!*known)
			*known = (uint8_t)reason_of_function(profile_function_at(profile, id)) + 1;
		if (!found || *known - 1 == REASON_PAGE_FAULT)
			found = *known - 1;
	}
	return found;
}
