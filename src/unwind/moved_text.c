/*
 * The file's other segments stay mapped, on one side of the copied text or both. They tell which
 * file it was, and where its text belongs. That also works for a process that was already running.
 */
#include "unwind/moved_text.h"

#include "base/text.h"
#include "linux/remote_memory.h"

#define COMPARISON_STEP (64 * KIB)

struct search {
	struct address_space *space;
	struct binaries *binaries;
	struct mapper mapper;
	VECTOR(struct mapped_range) copies;
	VECTOR(struct mapped_range) neighbours;
	struct mapped_range last_file;
	bool wants_next_file;
	struct arena paths;
	bool is_settled;
};

bool moved_text_may_be_in(const struct mapped_range *range)
{
	if (text_ends_with(range->path, DELETED_SUFFIX))
		return true;
	return !mapped_file_exists(range) && strcmp(range->path, VSYSCALL_PATH) != 0;
}

static void take_range(void *context, const struct mapped_range *range)
{
	struct search *search = context;

	if (range->is_executable && moved_text_may_be_in(range)) {
		vector_push(&search->copies, *range);
		if (search->last_file.inode && !search->wants_next_file)
			vector_push(&search->neighbours, search->last_file);
		search->wants_next_file = true;
	} else if (range->inode) {
		search->last_file = *range;
		search->last_file.path =
			arena_copy_text(&search->paths, range->path, strlen(range->path));
		if (search->wants_next_file)
			vector_push(&search->neighbours, search->last_file);
		search->wants_next_file = false;
	}
}

/* `part` says where in memory a part of the binary belongs. */
static void restore_part(struct search *search, struct binary *binary, struct mapped_range part)
{
	AUTO_FREE uint8_t *bytes = reallocate(NULL, COMPARISON_STEP, 1);
	struct mapped_range run = { part.start, .offset = part.offset };

	for (uint64_t done = 0, size = 0; done < part.size; done += size) {
		uint64_t address = part.start + done;
		const uint8_t *own = binary->file->image.data + part.offset + done;
		size_t place = address % COMPARISON_STEP;
		size_t ahead = MIN(COMPARISON_STEP - place, part.size - done);

		size = MIN(REMOTE_PAGE_SIZE - address % REMOTE_PAGE_SIZE, ahead);
		if (!done || !place) {
			if (!remote_memory_read(
				    &(struct remote_memory){ .tid = search->mapper.tid }, address,
				    bytes + place, ahead))
				return;
			if (address % MIB == 0)
				elf_file_release_pages(binary->file);
		}
		bool agrees = !memcmp(bytes + place, own, size);

		run.size += agrees ? size : 0;
		search->is_settled &= agrees;
		if (agrees && done + size < part.size)
			continue;
		binary->mapping_count++;
		address_space_map(search->space, &run, binary);
		run = (struct mapped_range){ address + size, .offset = part.offset + done + size };
	}
}

static void restore_text(struct search *search, const struct mapped_range *neighbour,
			 struct binary *binary, uint64_t bias)
{
	const struct elf_file *file = binary->file;

	vector_each(segment, &file->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		uint64_t first = segment->p_vaddr + bias;
		uint64_t size =
			MIN(segment->p_filesz, cursor_at(file->image, segment->p_offset).left);

		vector_each(copy, &search->copies) {
			uint64_t start = MAX(first, copy->start);
			uint64_t end = MIN(first + size, copy->start + copy->size);

			if (start < end && copy->inode != neighbour->inode)
				restore_part(search, binary,
					     (struct mapped_range){ start, end - start,
								    .offset = segment->p_offset +
									      start - first });
		}
	}
}

static void try_neighbour(struct search *search, const struct mapped_range *neighbour)
{
	struct binary *acquired = binaries_acquire(search->binaries, search->mapper, neighbour);
	struct binary *binary = binaries_settle(acquired, neighbour->start, neighbour->size);

	acquired->mapping_count--;
	search->is_settled &= !binary->stand_in;
	if (!binary->source.version.identity)
		return;
	binary_load(binary);
	if (!binary->file)
		return;
	/* Segments may share a page of the file, so the mapping could be of any of those. */
	vector_each(segment, &binary->file->segments) {
		if (segment->p_type == PT_LOAD &&
		    segment->p_offset < neighbour->offset + neighbour->size &&
		    segment->p_offset + segment->p_filesz > neighbour->offset &&
		    !(segment->p_flags & PF_X) == !neighbour->is_executable)
			restore_text(search, neighbour, binary,
				     neighbour->start - neighbour->offset + segment->p_offset -
					     segment->p_vaddr);
	}
	elf_file_release_pages(binary->file);
}

bool moved_text_restore(struct address_space *space, struct binaries *binaries,
			struct mapper mapper)
{
	struct search search = { space, binaries, mapper, .is_settled = true };

	procfs_each_range(mapper.tid, take_range, &search);
	vector_each(neighbour, &search.neighbours)
		try_neighbour(&search, neighbour);
	vector_deinit(&search.copies);
	vector_deinit(&search.neighbours);
	arena_deinit(&search.paths);
	return search.is_settled;
}
