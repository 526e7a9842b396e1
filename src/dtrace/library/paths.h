/* The BPF library's subroutines on paths: basename(), dirname(), cleanpath() and d_path(). */
#pragma once

#include "dtrace/library/library.h"

struct trim_call {
	__u64 result;
	__u64 path;
	__u64 end;
	__u64 trims_slashes;
};

STEP(trim_byte, struct trim_call)
{
	if (call->end == call->path || (byte_at(call->end - 1) == '/') != call->trims_slashes)
		return DONE;
	call->end--;
	return GO_ON;
}

/* Moves the end back over slashes, or over all else. Returns the length that is left. */
static __always_inline __u64 trim(__u64 scratch, __u64 trims_slashes)
{
	volatile struct trim_call *call = at(scratch);

	call->trims_slashes = trims_slashes;
	repeat(trim_byte, scratch);
	return call->end - call->path;
}

static __always_inline long give_part(__u64 scratch, __u64 start, __u64 end)
{
	volatile struct trim_call *call = at(scratch);

	if (start == end)
		set_byte(call->result, byte_at(call->path) == '/' ? '/' : '.');
	else
		copy_text(scratch, call->result, call->path + start, end - start);
	return 0;
}

long d_basename(__u64 scratch)
{
	volatile struct trim_call *call = at(scratch);

	call->end = call->path + length_of(scratch, call->path);
	__u64 end = trim(scratch, 1);

	return give_part(scratch, trim(scratch, 0), end);
}

long d_dirname(__u64 scratch)
{
	volatile struct trim_call *call = at(scratch);

	call->end = call->path + length_of(scratch, call->path);
	trim(scratch, 1);
	trim(scratch, 0);
	return give_part(scratch, 0, trim(scratch, 1));
}

struct cleanpath_call {
	__u64 result;
	__u64 next;
	__u64 end;
	__u64 floor; /* ".." removes nothing before this offset */
	__u64 is_in_name;
	__u64 is_undoing;
};

static __always_inline int ends_name(__u8 byte)
{
	return !byte || byte == '/';
}

static __always_inline void start_name(volatile struct cleanpath_call *call)
{
	if (call->end > call->result && byte_at(call->end - 1) != '/')
		set_byte(call->end++, '/');
}

static __always_inline void go_up(volatile struct cleanpath_call *call)
{
	call->next += 2;
	call->is_undoing = call->end > call->floor;
	if (call->is_undoing || byte_at(call->result) == '/')
		return;
	start_name(call);
	set_byte(call->end++, '.');
	set_byte(call->end++, '.');
	call->floor = call->end;
}

STEP(clean_byte, struct cleanpath_call)
{
	__u8 byte = byte_at(call->next);

	if (call->is_undoing) {
		call->is_undoing = byte_at(--call->end) != '/' && call->end > call->floor;
		set_byte(call->end, 0);
	} else if (!byte) {
		return DONE;
	} else if (byte == '/' ||
		   (!call->is_in_name && byte == '.' && ends_name(byte_at(call->next + 1)))) {
		call->is_in_name = 0;
		call->next++;
	} else if (call->is_in_name) {
		set_byte(call->end++, byte);
		call->next++;
	} else if (byte == '.' && byte_at(call->next + 1) == '.' &&
		   ends_name(byte_at(call->next + 2))) {
		go_up(call);
	} else {
		start_name(call);
		call->is_in_name = 1;
	}
	return GO_ON;
}

long d_cleanpath(__u64 scratch)
{
	volatile struct cleanpath_call *call = at(scratch);
	__u8 first = byte_at(call->next);

	call->end = call->result;
	if (first == '/')
		set_byte(call->end++, '/');
	call->floor = call->end;
	call->is_in_name = call->is_undoing = 0;
	repeat(clean_byte, scratch);
	if (first && call->end == call->result)
		set_byte(call->result, '.');
	return 0;
}

/* The longest name of a file, with its terminator. */
#define NAME_ROOM 256
#define PATH_ROOM 4096

/* Offsets in the kernel's structures. */
struct mount_layout {
	__u16 dentry_parent;
	__u16 dentry_name;
	__u16 mount_parent;
	__u16 mount_point;
};

struct dentry_path_call {
	__u64 result;
	__u64 dentry;
	__u64 mount;
	__u64 root;
	struct mount_layout layout;
	__u64 mount_root; /* the offset of mnt_root */
	__u64 room;	  /* NAME_ROOM bytes, then PATH_ROOM and a zero */
	__u64 start;	  /* the path is built backwards */
};

STEP(climb, struct dentry_path_call)
{
	__u64 parent = kernel_word(call->dentry + call->layout.dentry_parent);
	__u64 outer = kernel_word(call->mount + call->layout.mount_parent);

	if (call->dentry == call->root)
		return DONE;
	if (call->dentry == kernel_word(call->mount + call->mount_root)) {
		if (outer == call->mount || !outer)
			return DONE;
		call->dentry = kernel_word(call->mount + call->layout.mount_point);
		call->mount = outer;
		return GO_ON;
	}
	__u64 name = kernel_word(call->dentry + call->layout.dentry_name);
	__u64 size = (__u64)bpf_probe_read_kernel_str(at(call->room), NAME_ROOM, (void *)name);

	if (size > NAME_ROOM || size > call->start - call->room - NAME_ROOM || size < 2)
		return DONE;
	call->start -= size;
	set_byte(call->start, '/');
	bpf_probe_read_kernel(at(call->start + 1), (size - 1) & (NAME_ROOM - 1), (void *)name);
	/* A file that was never linked, such as a memfd, is its own parent. */
	if (parent == call->dentry)
		return DONE;
	call->dentry = parent;
	return GO_ON;
}

long d_climb(__u64 scratch)
{
	volatile struct dentry_path_call *call = at(scratch);
	__u64 end = call->room + NAME_ROOM + PATH_ROOM;

	call->start = end;
	set_byte(end, 0);
	bpf_loop(PATH_ROOM, climb, &scratch, 0);
	if (call->start == end)
		set_byte(--call->start, '/');
	copy_text(scratch, call->result, call->start, string_size());
	return 0;
}
