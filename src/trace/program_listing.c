/* Lists the running programs that have tracepoints, and their events, for `sonde trace list`. */
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "linux/procfs.h"
#include "trace/catalog.h"
#include "trace/listing.h"
#include "trace/log_levels.h"
#include "trace/rundir.h"

struct program {
	char *name; /* of its file in PROGRAM_FOLDER */
	struct buffer events;
	int32_t first_pid;
	bool was_shown;
};

typedef VECTOR(struct program) program_vector;

static const char *kind_of(const struct sonde_trace_field *field)
{
	if (field->kind == SONDE_KIND_STRING || field->flags & SONDE_FLAG_TEXT)
		return "string";
	if (field->kind == SONDE_KIND_INTEGER)
		return field->labels ? "enum" : "integer";
	return field->kind == SONDE_KIND_FLOAT	 ? "float"
	       : field->kind == SONDE_KIND_ARRAY ? "array"
						 : "sequence";
}

static void describe_event(const struct sonde_trace_event *event, bool shows_fields,
			   struct buffer *out)
{
	buffer_append_text(out, "      ");
	text_append_printable(out, event->name);
	buffer_append_text(out, " (loglevel: ");
	log_level_describe(DOMAIN_USER, event->level, out);
	buffer_append_text(out, ") (type: tracepoint)\n");
	for (const struct sonde_trace_field *field = event->fields; shows_fields && field->kind;
	     field++) {
		buffer_append_text(out, "        field: ");
		text_append_printable(out, field->name);
		buffer_format(out, " (%s)%s\n", kind_of(field),
			      field->flags & SONDE_FLAG_UNWRITTEN ? " [no write]" : "");
	}
}

static void read_program(int fd, enum domain domain, bool shows_fields, struct program *program)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	AUTO_FREE char *bytes = NEW_ARRAY(char, LARGEST_CATALOG);
	ssize_t size = read(fd, bytes, LARGEST_CATALOG);
	struct cursor file = cursor_over(bytes, (size_t)MAX(size, 0));
	struct sonde_trace_event event;

	if (cursor_u32(&file) != PROGRAM_MAGIC)
		return;
	program->first_pid = (int32_t)cursor_u32(&file);
	for (struct cursor entry; !(entry = catalog_next_entry(&file)).failed;) {
		if (catalog_parse_entry(entry, &arena, &event) &&
		    domain == (!strcmp(event.name, PYTHON_EVENT) ? DOMAIN_PYTHON
			       : !strcmp(event.name, JUL_EVENT)	 ? DOMAIN_JUL
								 : DOMAIN_USER))
			describe_event(&event, shows_fields, &program->events);
	}
}

static void find_programs(uint32_t user, enum domain domain, bool shows_fields,
			  program_vector *programs)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(free_pointer_at) text_vector names = { 0 };
	AUTO_CLOSE int rundir = rundir_open_of(user);
	AUTO_CLOSE int folder = rundir_open_folder(rundir, PROGRAM_FOLDER);

	rundir_list(folder, &arena, &names);
	vector_each(name, &names) {
		AUTO_CLOSE int fd = **name == '.' ? -1 : rundir_open_file(folder, *name, O_RDONLY);

		if (fd >= 0 && rundir_is_abandoned(fd)) {
			unlinkat(folder, *name, 0);
		} else if (fd >= 0) {
			vector_push(programs, { .name = string_format("%s\n", *name) });
			read_program(fd, domain, shows_fields, &vector_last(programs));
		}
	}
}

static void show(struct program *program, int32_t pid, struct buffer *out)
{
	LOCAL_BUFFER(name);

	program->was_shown = true;
	if (!program->events.size)
		return;
	procfs_read(pid, "cmdline", &name);
	buffer_format(out, "\nPID: %d - Name: ", pid);
	text_append_printable(out, buffer_text(&name));
	buffer_format(out, "\n%s", buffer_text(&program->events));
}

/* Children of fork share their parent's file, so a file's processes are found by their mappings. */
static void show_if_mapped(program_vector *programs, int32_t pid, struct buffer *out)
{
	LOCAL_BUFFER(mappings);

	procfs_read(pid, "maps", &mappings);
	for (const char *rest = buffer_text(&mappings);
	     (rest = strstr(rest, "/" PROGRAM_FOLDER "/"));) {
		rest += strlen("/" PROGRAM_FOLDER "/");
		vector_each(program, programs) {
			if (text_starts_with(rest, program->name))
				show(program, pid, out);
		}
	}
}

void list_programs(enum domain domain, bool shows_fields, struct buffer *out)
{
	CLEANUP(free_pointer_at) program_vector programs = { 0 };
	CLEANUP(free_pointer_at) id_vector users = { 0 };
	CLEANUP(free_pointer_at) id_vector pids = { 0 };
	size_t start = out->size;

	rundir_list_users(&users);
	vector_each(user, &users)
		find_programs(*user, domain, shows_fields, &programs);
	if (programs.count)
		procfs_list_processes(&pids);
	vector_each(pid, &pids)
		show_if_mapped(&programs, (int32_t)*pid, out);
	vector_each(program, &programs) {
		if (!program->was_shown)
			show(program, program->first_pid, out);
		buffer_deinit(&program->events);
		free(program->name);
	}
	if (out->size == start)
		buffer_append_text(out, "None\n");
}
