/*
 * A tracepoint's `print fmt` is a small C program, and libtraceevent runs it. The library trusts
 * both the format and the record, and crashes or spins on damaged ones; here both come from a file.
 * So the library runs in a child process, which sends the texts through a pipe. If the child dies,
 * the event that it died of goes without its fields, and another child takes the rest.
 */
#include "views/script/tracepoint_fields.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <traceevent/event-parse.h>
#include <unistd.h>

#include "base/map.h"
#include "base/message.h"

/* A dynamic field's offset and length have 16 bits each. Zeroes fill what a record leaves. */
#define RECORD_ROOM (256 * KIB)
/* Of CPU time, for so many records. */
#define TIMEOUT_SECONDS 1
#define RECORDS_IN_A_TIMEOUT 1024

struct printer {
	const struct profile *profile;
	struct tep_handle *tep;
	struct tep_event **formats;  /* by event; NULL until it is needed */
	struct span pointer_targets; /* of the record at hand */
	uint8_t *record;
	struct trace_seq text;
};

static bool needs_printer(const struct tracepoint_fields *fields, const struct kept_sample *kept)
{
	return kept->payload && kept->payload->raw.size &&
	       fields->profile->events.items[kept->sample.event].format &&
	       !fields->is_given_up[kept->sample.event];
}

static char *find_symbol(void *context, unsigned long long *address, char **module)
{
	const struct printer *printer = context;
	struct cursor pointer_targets = cursor_at(printer->pointer_targets, 0);

	*module = NULL;
	for (struct pointer_target pointer_target;
	     payload_take_pointer_target(&pointer_targets, &pointer_target);) {
		if (pointer_target.address == *address && !pointer_target.is_string) {
			*address -= pointer_target.offset;
			return (char *)pointer_target.text;
		}
	}
	return NULL;
}

/* The library sorts its strings once, so it must have all before it prints. */
static void register_strings(struct tep_handle *tep, const struct tracepoint_fields *fields)
{
	CLEANUP(map_deinit) struct map known = { 0 };

	for (const struct kept_sample *kept = fields->next; kept < fields->end; kept++) {
		struct cursor pointer_targets = cursor_at(
			kept->payload ? kept->payload->pointer_targets : (struct span){ 0 }, 0);

		for (struct pointer_target pointer_target;
		     payload_take_pointer_target(&pointer_targets, &pointer_target);) {
			if (!pointer_target.is_string || !*pointer_target.text ||
			    map_get(&known, pointer_target.address))
				continue;
			map_put(&known, pointer_target.address, tep);
			tep_register_print_string(tep, pointer_target.text, pointer_target.address);
		}
	}
}

static void printer_init(struct printer *printer, const struct tracepoint_fields *fields)
{
	const struct profile *profile = fields->profile;

	*printer = (struct printer){ profile, tep_alloc(),
				     NEW_ARRAY(struct tep_event *, profile->events.count),
				     .record = NEW_ARRAY(uint8_t, RECORD_ROOM) };
	trace_seq_init(&printer->text);
	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(printer->tep,
			  profile->has_32_bit_records ? sizeof(uint32_t) : sizeof(uint64_t));
	tep_set_file_bigendian(printer->tep, profile->has_big_endian_records ? TEP_BIG_ENDIAN
									     : TEP_LITTLE_ENDIAN);
	tep_set_function_resolver(printer->tep, find_symbol, printer);
	register_strings(printer->tep, fields);
}

static struct tep_event *format_of(struct printer *printer, uint16_t event)
{
	if (printer->formats[event])
		return printer->formats[event];
	AUTO_FREE char *text = string_copy(
		profile_text(printer->profile, printer->profile->events.items[event].format));

	/* The library takes a tab for the end of a string. */
	for (char *tab = strstr(text, "\nprint fmt:"); tab && (tab = strchr(tab, '\t'));)
		*tab = ' ';
	/* If only the `print fmt` is beyond the library, the event is returned even so. */
	tep_parse_format(printer->tep, &printer->formats[event], text, strlen(text), "");
	return printer->formats[event];
}

/* NULL if the format cannot be read. */
static const char *print(struct printer *printer, const struct kept_sample *kept)
{
	struct tep_event *format = format_of(printer, kept->sample.event);
	size_t size = MIN(kept->payload->raw.size, UINT16_MAX);
	struct tep_record record = { .data = printer->record, .size = (int)size };
	struct trace_seq *text = &printer->text;

	if (!format)
		return NULL;
	printer->pointer_targets = kept->payload->pointer_targets;
	memcpy(printer->record, kept->payload->raw.data, size);
	trace_seq_reset(text);
	if (!(format->flags & TEP_EVENT_FL_FAILED))
		tep_print_event(printer->tep, text, &record, "%s", TEP_PRINT_INFO);
	/* Printing too may fail, at a function that only the kernel has. */
	if (format->flags & TEP_EVENT_FL_FAILED) {
		trace_seq_reset(text);
		tep_record_print_fields(text, &record, format);
	}
	memset(printer->record, 0, size);
	text->len -= text->len && text->buffer[text->len - 1] == '\n';
	text->len = MIN(text->len, RECORD_ROOM);
	trace_seq_terminate(text);
	return text->buffer + (format->flags & TEP_EVENT_FL_FAILED && text->len);
}

static _Noreturn void run_printer(const struct tracepoint_fields *fields, int pipe_end)
{
	const struct itimerval timeout = { .it_value.tv_sec = TIMEOUT_SECONDS };
	FILE *texts = fdopen(pipe_end, "w");
	struct printer printer;
	size_t count = 0;

	prctl(PR_SET_DUMPABLE, 0);
	close(STDERR_FILENO);
	printer_init(&printer, fields);
	for (const struct kept_sample *kept = fields->next; kept < fields->end; kept++) {
		if (!needs_printer(fields, kept))
			continue;
		if (count++ % RECORDS_IN_A_TIMEOUT == 0)
			setitimer(ITIMER_PROF, &timeout, NULL);
		*fields->event_at_hand = kept->sample.event;
		const char *text = print(&printer, kept);

		if (!text || !fwrite(text, strlen(text) + 1, 1, texts))
			break;
	}
	fflush(texts);
	_exit(0);
}

static void start_printer(struct tracepoint_fields *fields)
{
	int ends[2];

	if (fields->event_at_hand == MAP_FAILED || pipe2(ends, O_CLOEXEC))
		return;
	*fields->event_at_hand = fields->next->sample.event;
	fields->printer = fork();
	if (!fields->printer) {
		close(ends[0]);
		run_printer(fields, ends[1]);
	}
	close(ends[1]);
	fields->texts = fdopen(ends[0], "r");
}

static void stop_printer(struct tracepoint_fields *fields)
{
	if (fields->texts)
		fclose(TAKE(fields->texts));
	if (fields->printer > 0 && !kill(fields->printer, SIGKILL))
		waitpid(fields->printer, NULL, 0);
	fields->printer = 0;
}

void tracepoint_fields_init(struct tracepoint_fields *fields, const struct profile *profile,
			    const struct kept_samples *samples)
{
	*fields = (struct tracepoint_fields){
		profile, samples->each.items,
		samples->each.count ? &vector_last(&samples->each) + 1 : samples->each.items,
		.is_given_up = NEW_ARRAY(bool, profile->events.count),
		.event_at_hand = mmap(NULL, sizeof(uint16_t), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0)
	};
}

void tracepoint_fields_deinit(struct tracepoint_fields *fields)
{
	stop_printer(fields);
	munmap((void *)fields->event_at_hand, sizeof(uint16_t));
	free(fields->is_given_up);
	free(fields->text);
}

static bool receive(struct tracepoint_fields *fields)
{
	if (!fields->texts)
		start_printer(fields);
	ssize_t size =
		fields->texts ? getdelim(&fields->text, &fields->capacity, '\0', fields->texts) : 0;

	return size > 0 && !fields->text[size - 1];
}

/* Texts of other events may have been lost in the printer's buffer. The next printer has them. */
static void give_up_culprit(struct tracepoint_fields *fields)
{
	const struct profile *profile = fields->profile;
	uint16_t event = fields->texts ? *fields->event_at_hand : fields->next->sample.event;

	stop_printer(fields);
	/* The printer may have overwritten it as it went astray. */
	if (event >= profile->events.count || fields->is_given_up[event])
		event = fields->next->sample.event;
	fields->is_given_up[event] = true;
	message("the fields of %s cannot be printed from here on; the file may be damaged",
		profile_text(profile, profile->events.items[event].name));
}

const char *tracepoint_fields_next(struct tracepoint_fields *fields)
{
	const struct kept_sample *kept = fields->next;

	while (needs_printer(fields, kept) && !receive(fields))
		give_up_culprit(fields);
	fields->next++;
	if (needs_printer(fields, kept))
		return fields->text;
	return kept->payload && kept->payload->raw.size && !fields->is_given_up[kept->sample.event]
		       ? (const char *)kept->payload->raw.data
		       : "";
}
