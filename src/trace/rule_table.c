#include "trace/rule_table.h"

#include <errno.h>
#include <inttypes.h>
#include <sonde/trace_abi.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "trace/contexts.h"
#include "trace/filter_compiler.h"
#include "trace/rundir.h"

static struct published_channel publish_channel(const struct session_config *config,
						const struct channel_config *channel)
{
	uint64_t whole = channel_size(config, channel);
	uint64_t chunk_size = MIN(channel->subbuffer_size, LARGEST_CHUNK);
	struct context_set contexts;

	while (whole / chunk_size > MOST_CHUNKS - THREAD_CHUNKS && chunk_size < LARGEST_CHUNK)
		chunk_size = MIN(2 * chunk_size, LARGEST_CHUNK);
	context_set_init(&contexts, channel);
	return (struct published_channel){ channel->id,
					   config->tag,
					   channel->timeout,
					   (uint32_t)chunk_size,
					   (uint32_t)MIN(whole / chunk_size,
							 MOST_CHUNKS - THREAD_CHUNKS),
					   channel->when_full,
					   config->uses_cycles,
					   contexts.caller_offset >= 0,
					   contexts.has_namespaces };
}

static void append_logger_test(struct buffer *text, const char *comparison, const char *pattern,
			       size_t length)
{
	buffer_format(text, " && logger_name %s \"", comparison);
	for (size_t i = 0; i < length; i++) {
		if (pattern[i] == '"' || (pattern[i] == '\\' && pattern[i + 1] != '*'))
			buffer_append_byte(text, '\\');
		buffer_append(text, &pattern[i], 1);
	}
	buffer_append_byte(text, '"');
}

/* All of a log agent's records are one event, so a rule's logger and levels become a filter. */
static void write_agent_filter(const struct rule_config *rule, struct buffer *text)
{
	buffer_format(text, "int_loglevel >= %d && int_loglevel <= %d", rule->first_level,
		      rule->last_level);
	append_logger_test(text, "==", rule->pattern, strlen(rule->pattern));
	for (const char *rest = rule->exclusions; *(rest += strspn(rest, ","));
	     rest += strcspn(rest, ","))
		append_logger_test(text, "!=", rest, strcspn(rest, ","));
	if (*rule->filter)
		buffer_format(text, " && (%s)", rule->filter);
}

static size_t count_filters(const struct rule_table *table)
{
	size_t count = 0;

	for (uint32_t i = 0; i < table->rule_count; i++)
		count += table->rules[i].filter_size != 0;
	return count;
}

static struct error *add_rule(struct rule_table *table, const struct rule_config *rule,
			      enum domain domain, uint8_t channel)
{
	const char *pattern = domain == DOMAIN_PYTHON ? PYTHON_EVENT
			      : domain == DOMAIN_JUL  ? JUL_EVENT
						      : rule->pattern;
	struct published_rule published = { (uint16_t)table->text_size, .channel = channel,
					    .last_level = SONDE_DEBUG };
	LOCAL_BUFFER(agent_filter);
	LOCAL_BUFFER(text);

	buffer_append(&text, pattern, strlen(pattern) + 1);
	published.exclusions = (uint16_t)(table->text_size + text.size);
	if (domain == DOMAIN_USER) {
		published.first_level = (uint8_t)MAX(rule->first_level, 0);
		published.last_level = (uint8_t)MIN(rule->last_level, SONDE_DEBUG);
		for (const char *rest = rule->exclusions; *(rest += strspn(rest, ","));
		     rest += strcspn(rest, ",")) {
			buffer_append(&text, rest, strcspn(rest, ","));
			buffer_append_byte(&text, '\0');
		}
	} else {
		write_agent_filter(rule, &agent_filter);
	}
	buffer_append_byte(&text, '\0');
	published.filter = (uint16_t)(table->text_size + text.size);
	TRY(filter_compile(domain == DOMAIN_USER ? rule->filter : buffer_text(&agent_filter),
			   &text));
	published.filter_size = (uint16_t)(table->text_size + text.size - published.filter);
	if (table->rule_count == MOST_RULES ||
	    table->text_size + text.size + 2 >= sizeof(table->text) ||
	    (published.filter_size && count_filters(table) == MOST_FILTERED_RULES))
		return error_create("a user's running sessions have at most %d rules, %d of them "
				    "with filters or for loggers; join some, or stop a session",
				    MOST_RULES, MOST_FILTERED_RULES);
	memcpy(table->text + table->text_size, text.data, text.size);
	table->text_size += (uint32_t)text.size;
	table->rules[table->rule_count++] = published;
	return NULL;
}

struct error *rule_table_add(struct rule_table *table, const struct session_config *config)
{
	each_channel(channel, config) {
		if (channel->domain == DOMAIN_KERNEL || !config->was_started)
			continue;
		if (table->channel_count == MOST_CHANNELS)
			return error_create("a user's started sessions have at most %d channels "
					    "for programs; destroy one",
					    MOST_CHANNELS);
		each_rule(rule, config) {
			if (&config->channels[rule->channel] == channel &&
			    rule_is_live(config, rule))
				TRY(add_rule(table, rule, channel->domain,
					     (uint8_t)table->channel_count));
		}
		table->channels[table->channel_count++] = publish_channel(config, channel);
	}
	return NULL;
}

static off_t table_offset(enum session_owner owner, unsigned side)
{
	return (off_t)(offsetof(struct control, tables) +
		       (2 * owner + side % 2) * sizeof(struct rule_table));
}

/* Reads the owner's current table, and returns which of the two copies that is. */
static uint8_t read_rule_table(int control, enum session_owner owner, struct rule_table *table)
{
	uint8_t side = 0;

	(void)!pread(control, &side, 1, (off_t)(offsetof(struct control, current) + owner));
	(void)!pread(control, table, sizeof(*table), table_offset(owner, side));
	return side;
}

/* Any generation that is new will do, so the user and root need no lock in common. */
static bool write_rule_table(int control, enum session_owner owner, const struct rule_table *table)
{
	AUTO_FREE struct rule_table *earlier = NEW(struct rule_table);
	uint8_t side = !(read_rule_table(control, owner, earlier) % 2);
	uint64_t generation = clock_now();

	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): both began as zeroes. */
	return !memcmp(earlier, table, sizeof(*table)) ||
	       (pwrite(control, table, sizeof(*table), table_offset(owner, side)) ==
			sizeof(*table) &&
		pwrite(control, &side, 1, (off_t)(offsetof(struct control, current) + owner)) ==
			1 &&
		pwrite(control, &generation, sizeof(generation), 0) == sizeof(generation));
}

/* Locks the rundir and not the control file, since any user may open root's control file. */
static int take_lock(int rundir)
{
	AUTO_CLOSE int folder = openat(rundir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return flock(folder, LOCK_EX) ? -1 : file_take(&folder);
}

/* Allocates the whole file now. Programs would, but by then the file system may be full. */
static int open_whole(int rundir, const char *name, size_t size)
{
	AUTO_CLOSE int fd = openat(rundir, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	return fd < 0 || fallocate(fd, 0, 0, (off_t)size) ? -1 : file_take(&fd);
}

static bool write_for_user(int users_rundir, const struct rule_table *table)
{
	AUTO_CLOSE int control = rundir_open_file(users_rundir, CONTROL_FILE, O_RDWR);
	struct stat status;

	return control >= 0 && !fstat(control, &status) &&
	       (size_t)status.st_size >= sizeof(struct control) &&
	       write_rule_table(control, OWNED_BY_ROOT, table);
}

static void remove_own_link(void *parent, const char *name, const struct stat *status)
{
	if (status->st_uid == geteuid())
		unlinkat(*(int *)parent, name, 0);
}

/* Links root's control file for a user's first program, whose new rundir no drainer knows yet. */
static void show_to_all_users(int rundir, int control, bool is_wanted)
{
	AUTO_CLOSE int parent = rundir_open_parent();
	AUTO_FREE char *name = string_format(CONTROL_LINK_PREFIX "%" PRIx64, clock_now());
	struct stat status;

	if (is_wanted && !fstat(control, &status) && status.st_nlink > 1)
		return;
	folder_each_entry(parent, CONTROL_LINK_PREFIX, remove_own_link, &parent);
	if (is_wanted && !fchmod(control, 0644))
		(void)!linkat(rundir, CONTROL_FILE, parent, name, 0);
}

struct error *rule_table_publish(int rundir, struct rule_table *table)
{
	AUTO_CLOSE int lock = take_lock(rundir);
	AUTO_CLOSE int control =
		lock < 0 ? -1 : open_whole(rundir, CONTROL_FILE, sizeof(struct control));
	AUTO_CLOSE int counters =
		control < 0 ? -1 : open_whole(rundir, COUNTERS_FILE, sizeof(struct counters));
	CLEANUP(free_pointer_at) id_vector users = { 0 };

	table->magic = RULE_TABLE_MAGIC;
	table->is_roots = !geteuid();
	if (counters < 0 || !write_rule_table(control, OWNED_BY_USER, table))
		return error_advise(error_system(errno,
						 "cannot write the file that programs follow in %s",
						 rundir_parent()),
				    errno == EFBIG ? "raise `ulimit -f`" : "free some space there");
	if (table->is_roots)
		show_to_all_users(rundir, control, table->channel_count);
	rundir_list_users(&users);
	for (size_t i = 1; i < users.count; i++) {
		AUTO_CLOSE int theirs = rundir_open_of(users.items[i]);

		write_for_user(theirs, table);
	}
	return NULL;
}

bool rule_table_share(int rundir, int users_rundir)
{
	AUTO_CLOSE int lock = take_lock(rundir);
	AUTO_CLOSE int control =
		lock < 0 ? -1 : open_whole(rundir, CONTROL_FILE, sizeof(struct control));
	AUTO_FREE struct rule_table *table = NEW(struct rule_table);

	read_rule_table(control, OWNED_BY_USER, table);
	return control >= 0 && write_for_user(users_rundir, table);
}
