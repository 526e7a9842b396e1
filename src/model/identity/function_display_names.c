/*
 * Gives each function of a set the shortest display name that no other has.
 *
 * Functions of one name are split step by step: by binary, signature, file, position and unit. A
 * step that splits nothing adds nothing to a display name. Functions that no step parts share a
 * display name, and views count them as one.
 *
 * That is also how functions match across profiles. Builds differ in their folders, build ids and
 * line numbers, so a step splits only where a single profile has two values. It then splits the
 * functions of all profiles alike. Profiles that have a binary's very content count as one there,
 * since nothing has moved. Where only a guess could match two builds' functions, they stay apart.
 */
#include "model/identity/function_set.h"

#include "base/text.h"
#include "model/identity/binary_display_names.h"
#include "model/system_libraries.h"

/* The suffixes that the steps so far have added to a display name. */
struct qualifiers {
	bool has_binary;
	bool has_signature;
	bool has_file;
	uint32_t line;
	uint32_t number;  /* from 1 */
	uint32_t twin;	  /* from 1, among units that define it at one place */
	uint32_t profile; /* from 1, if it is to match nothing in other builds */
};

struct member {
	uint64_t key; /* of the current step; 0 if unknown */
	struct function_entry *function;
	uint32_t profile; /* once binaries are split, the first that has this build */
	uint32_t rank;
};

struct group {
	struct function_set *set;
	struct member *members;
	size_t count;
	struct qualifiers qualifiers;
};

#define group_each(member, group)                                                                  \
	for (struct member *member = (group).members; /* NOLINT */                                 \
	     (member) < (group).members + (group).count; (member)++)

const char *function_set_file_name(const struct function_set *set, uint32_t binary, path_id file)
{
	const struct binary_entry *entry = &set->binaries.items[binary];

	return entry->kind == MODULE_SCRIPT && entry->path == file && entry->display_name
		       ? function_set_text(set, entry->display_name)
		       : short_paths_get(&set->files, file);
}

struct build {
	string_id content;
	/* The key ends here. */
	uint32_t first_profile;
};

static void find_first_profiles(struct function_set *set)
{
	INTERN_TABLE(struct build) builds = { 0 };

	vector_each(binary, &set->binaries) {
		struct build build = { binary->content, binary->profile };
		uint32_t id =
			intern_table_add(&builds, &build, offsetof(struct build, first_profile));

		binary->first_profile =
			binary->content ? builds.items[id].first_profile : binary->profile;
	}
	intern_table_deinit(&builds);
}

/* Groups */

static int compare_keys(const void *left, const void *right)
{
	const struct member *a = left;
	const struct member *b = right;

	return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->profile, b->profile);
}

static int compare_profiles(const void *left, const void *right)
{
	const struct member *a = left;
	const struct member *b = right;

	return a->profile != b->profile ? COMPARE(a->profile, b->profile) : COMPARE(a->key, b->key);
}

static void sort(struct group group, int (*compare)(const void *, const void *))
{
	if (group.count > 1)
		qsort(group.members, group.count, sizeof(*group.members), compare);
}

/* Takes the members that have the first key off a group that is sorted by key. */
static struct group take_run(struct group *rest)
{
	struct group run = *rest;

	for (run.count = 1; run.count < rest->count; run.count++) {
		if (run.members[run.count].key != run.members->key)
			break;
	}
	rest->members += run.count;
	rest->count -= run.count;
	return run;
}

static void split(struct group group, void (*next_step)(struct group))
{
	sort(group, compare_keys);
	while (group.count)
		next_step(take_run(&group));
}

static bool keys_differ(struct group group)
{
	uint64_t known = 0;

	group_each(member, group) {
		if (known && member->key && member->key != known)
			return true;
		known = member->key ? member->key : known;
	}
	return false;
}

/* Numbers the known keys of each profile from 1, in their order. Returns the highest number. */
static uint32_t rank_keys(struct group group)
{
	uint32_t highest = 0;

	sort(group, compare_profiles);
	group_each(member, group) {
		if (member == group.members || member[-1].profile != member->profile)
			member->rank = member->key != 0;
		else
			member->rank = member[-1].rank + (member[-1].key != member->key);
		highest = MAX(highest, member->rank);
	}
	return highest;
}

static const struct binary_entry *binary_of(struct group group, const struct member *member)
{
	return &group.set->binaries.items[member->function->binary];
}

static const char *file_of(struct group group, const struct member *member)
{
	return function_set_file_name(group.set, member->function->binary, member->function->file);
}

/* Display names */

static string_id spell(struct group group, const struct member *member, bool has_binary)
{
	struct qualifiers qualifiers = group.qualifiers;
	const struct binary_entry *binary = binary_of(group, member);
	LOCAL_BUFFER(place);
	LOCAL_BUFFER(display_name);

	if (qualifiers.has_file)
		buffer_append_text(&place, file_of(group, member));
	if (qualifiers.line)
		buffer_format(&place, ":%u", qualifiers.line);
	if (qualifiers.number)
		buffer_format(&place, "%s#%u", place.size ? " " : "", qualifiers.number);
	if (qualifiers.twin)
		buffer_format(&place, "%s%u",
			      qualifiers.number ? "."
			      : place.size	? " #"
						: "#",
			      qualifiers.twin);
	if (has_binary)
		buffer_format(&place, "%s%s", place.size ? " in " : "",
			      binary->kind == MODULE_JIT
				      ? "[JIT]"
				      : function_set_text(group.set, binary->display_name));
	if (qualifiers.profile && place.size)
		buffer_append_text(&place, ", ");
	if (qualifiers.profile && group.set->is_comparison)
		buffer_append_text(&place, qualifiers.profile == 1 ? "before" : "after");
	else if (qualifiers.profile)
		buffer_format(&place, "input %u", qualifiers.profile);
	if (!place.size && !qualifiers.has_signature)
		return member->function->name;
	buffer_append_text(&display_name, function_set_text(group.set, member->function->name));
	if (qualifiers.has_signature)
		buffer_append_text(&display_name,
				   function_set_text(group.set, member->function->signature));
	if (place.size)
		buffer_format(&display_name, " (%s)", buffer_text(&place));
	return strings_intern(&group.set->strings, buffer_text(&display_name));
}

/* The members are one function. */
static void finish(struct group group)
{
	string_id short_name = spell(group, group.members, false);
	string_id display_name =
		group.qualifiers.has_binary ? spell(group, group.members, true) : short_name;

	group_each(member, group) {
		member->function->short_name = short_name;
		member->function->display_name = display_name;
	}
}

/* The steps, from the last to the first */

static bool has_several_builds(struct group group)
{
	group_each(member, group) {
		if (member->profile != group.members->profile)
			return true;
	}
	return false;
}

static void keep_builds_apart(struct group group, void (*next_step)(struct group))
{
	group_each(member, group)
		member->key = member->profile;
	sort(group, compare_keys);
	while (group.count) {
		struct group run = take_run(&group);

		run.qualifiers.profile = run.members->profile + 1;
		next_step(run);
	}
}

/* Source files may have one path, if their folders were mapped alike or one is compiled twice. */
static void split_by_unit(struct group group)
{
	group_each(member, group)
		member->key = member->function->shares_name ? 0 : member->function->unit;
	if (rank_keys(group) < 2) {
		finish(group);
		return;
	}
	if (has_several_builds(group)) {
		keep_builds_apart(group, split_by_unit);
		return;
	}
	while (group.count) {
		struct group run = take_run(&group);

		run.qualifiers.has_file = true;
		run.qualifiers.twin = run.members->rank;
		finish(run);
	}
}

/* Whether each profile has `count` keys. The group is ranked. */
static bool counts_agree(struct group group, uint32_t count)
{
	group_each(member, group) {
		bool is_last = member + 1 == group.members + group.count ||
			       member[1].profile != member->profile;

		if (is_last && member->rank != count)
			return false;
	}
	return true;
}

/* Whether no key has two ranks. */
static bool ranks_agree(struct group group)
{
	sort(group, compare_keys);
	group_each(member, group) {
		if (member > group.members && member[-1].key == member->key &&
		    member[-1].rank != member->rank)
			return false;
	}
	return true;
}

/* Whether the keys are equally far apart in each profile, as after an edit above them all. */
static bool gaps_agree(struct group group, uint32_t count)
{
	AUTO_FREE uint64_t *gaps = NEW_ARRAY(uint64_t, count + 1);

	sort(group, compare_profiles);
	group_each(member, group) {
		if (member->rank < 2 || member[-1].key == member->key)
			continue;
		uint64_t gap = member->key - member[-1].key;

		if (gaps[member->rank] && gaps[member->rank] != gap)
			return false;
		gaps[member->rank] = gap;
	}
	return true;
}

enum matching {
	MATCH_ALL, /* they are one function */
	MATCH_BY_RANK,
	MATCH_BY_KEY,
	MATCH_NONE,
};

/* The group is ranked by position, and `count` is the highest rank. */
static enum matching choose_matching(struct group group, uint32_t count)
{
	/* Any number of `<lambda>` or `<genexpr>` may be in a file, and a run shows only some. */
	bool is_anonymous = binary_of(group, group.members)->kind == MODULE_SCRIPT &&
			    *function_set_text(group.set, group.members->function->name) == '<' &&
			    strcmp(function_set_text(group.set, group.members->function->name),
				   "<module>") != 0;
	bool has_hash = false;

	if (!has_several_builds(group))
		return count < 2 ? MATCH_ALL : MATCH_BY_KEY;
	/* A symbol table numbers statics in the order of linking, and Rust's closures by a hash. */
	group_each(member, group) {
		const struct function_entry *function = member->function;

		if (function->line || !function->ordinal)
			continue;
		if (function->is_local)
			return MATCH_NONE;
		has_hash |= binary_of(group, member)->kind == MODULE_NATIVE;
	}
	if (count < 2)
		return (is_anonymous || has_hash) && keys_differ(group) ? MATCH_BY_KEY : MATCH_ALL;
	if (has_hash || !counts_agree(group, count))
		return MATCH_BY_KEY;
	if (ranks_agree(group))
		return is_anonymous ? MATCH_BY_KEY : MATCH_BY_RANK;
	/* Either an edit has moved one to another's line, or the runs have used different ones. */
	return is_anonymous && !gaps_agree(group, count) ? MATCH_BY_KEY : MATCH_NONE;
}

/* An edit moves functions but keeps their order. Each takes its place in the last profile. */
static void match_by_rank(struct group group, uint32_t count)
{
	AUTO_FREE uint64_t *keys = NEW_ARRAY(uint64_t, count + 1);

	sort(group, compare_profiles);
	group_each(member, group)
		keys[member->rank] = member->key;
	group_each(member, group)
		member->key = keys[member->rank];
}

static uint32_t line_in_key(const struct member *member)
{
	return (uint32_t)(member->key >> 32);
}

static void split_by_position(struct group group)
{
	group_each(member, group)
		member->key = (uint64_t)member->function->line << 32 | member->function->ordinal;
	uint32_t count = rank_keys(group);
	enum matching matching = choose_matching(group, count);
	uint32_t number = 0;

	if (matching == MATCH_ALL) {
		split_by_unit(group);
		return;
	}
	if (matching == MATCH_NONE) {
		keep_builds_apart(group, split_by_position);
		return;
	}
	if (matching == MATCH_BY_RANK)
		match_by_rank(group, count);
	sort(group, compare_keys);
	while (group.count) {
		struct group run = take_run(&group);
		bool is_known = run.members->key;
		bool shares_line = is_known && group.count &&
				   line_in_key(group.members) == line_in_key(run.members);

		run.qualifiers.has_file |= is_known;
		run.qualifiers.line = line_in_key(run.members);
		bool is_hash = is_known && !run.qualifiers.line;

		run.qualifiers.number = shares_line || number || is_hash ? number + 1 : 0;
		number = shares_line ? number + 1 : 0;
		split_by_unit(run);
	}
}

/* A global function may move to another file between builds. A static one there is another. */
static bool needs_file(struct group group)
{
	const struct member *local = NULL;

	if (rank_keys(group) > 1 || binary_of(group, group.members)->kind == MODULE_SCRIPT)
		return true;
	group_each(member, group)
		local = member->function->is_local ? member : local;
	group_each(member, group) {
		if (local && member->key != local->key &&
		    (member->key ||
		     binary_of(group, member)->profile == binary_of(group, local)->profile))
			return true;
	}
	return false;
}

static void split_by_file(struct group group)
{
	group_each(member, group)
		member->key = strings_intern(&group.set->strings, file_of(group, member));
	group.qualifiers.has_file = needs_file(group);
	if (group.qualifiers.has_file)
		split(group, split_by_position);
	else
		split_by_position(group);
}

static void split_by_signature(struct group group)
{
	group_each(member, group) {
		member->profile = binary_of(group, member)->first_profile;
		member->key = member->function->signature;
	}
	group.qualifiers.has_signature = keys_differ(group);
	if (group.qualifiers.has_signature)
		split(group, split_by_file);
	else
		split_by_file(group);
}

enum owner {
	OWNER_UNKNOWN,
	OWNER_SCRIPT, /* its file tells it apart */
	OWNER_PROGRAM,
	/* The kernel and the loader leave programs the plain names, such as `_start`. */
	OWNER_SYSTEM,
	OWNER_JIT, /* all processes, and a method's interpreted and compiled code, count as one */
};

/* The vDSO's `clock_gettime` continues the C library's, which calls it directly. */
static bool is_vdso(const struct function_set *set, const struct binary_entry *binary)
{
	return library_is_vdso(function_set_text(set, binary->name));
}

static enum owner owner_of(const struct function_set *set, const struct binary_entry *binary)
{
	const char *path = function_set_text(set, binary->name);

	if (binary->kind == MODULE_SCRIPT)
		return OWNER_SCRIPT;
	if (binary->kind == MODULE_JIT)
		return OWNER_JIT;
	/* `perf script` names no binary for an inlined function. */
	if (binary->kind == MODULE_UNKNOWN ||
	    (!binary->content && TEXT_IS_ANY(path, "", "[unknown]", "inlined")))
		return OWNER_UNKNOWN;
	if (is_vdso(set, binary))
		return OWNER_UNKNOWN;
	if (binary->kind == MODULE_KERNEL || library_is_dynamic_loader(path))
		return OWNER_SYSTEM;
	return OWNER_PROGRAM;
}

/* Two profiles' binaries are builds of one program if the user says so, or the source file does. */
static bool has_several_programs(struct group group)
{
	path_id file = 0;
	bool has_one_file = true;

	group_each(member, group) {
		const struct binary_entry *binary = binary_of(group, member);

		member->key =
			owner_of(group.set, binary) == OWNER_PROGRAM ? binary->display_name : 0;
		if (!member->key)
			continue;
		has_one_file &= member->function->line && (!file || file == member->function->file);
		file = member->function->file;
	}
	return rank_keys(group) > 1 ||
	       (!group.set->is_comparison && !has_one_file && keys_differ(group));
}

/* A header's inline function is one in all binaries, though builds of one may differ in it. */
static bool is_inlined_from_header(struct group group)
{
	const struct function_entry *first = group.members->function;

	group_each(member, group) {
		const struct function_entry *function = member->function;

		if (function->has_own_code || !function->file || function->line != first->line ||
		    function->file != first->file || binary_of(group, member)->has_other_builds)
			return false;
	}
	return true;
}

static void split_by_binary(struct group group)
{
	if (is_inlined_from_header(group)) {
		group_each(member, group)
			member->function->shares_name = true;
		split_by_signature(group);
		return;
	}
	bool programs_differ = has_several_programs(group);

	group_each(member, group) {
		const struct binary_entry *binary = binary_of(group, member);
		enum owner owner = owner_of(group.set, binary);
		bool has_label =
			owner == OWNER_SYSTEM || (owner == OWNER_PROGRAM && programs_differ);

		member->key =
			owner ? (uint64_t)owner << 32 | (has_label ? binary->display_name : 0) : 0;
	}
	sort(group, compare_keys);
	for (bool has_rival = false; group.count;) {
		struct group run = take_run(&group);
		enum owner owner = (enum owner)(run.members->key >> 32);

		if (owner == OWNER_PROGRAM)
			run.qualifiers.has_binary = programs_differ;
		else if (owner >= OWNER_SYSTEM)
			run.qualifiers.has_binary = has_rival || group.count;
		has_rival |= owner >= OWNER_PROGRAM;
		group_each(member, run)
			member->function->yields = owner >= OWNER_SYSTEM;
		split_by_signature(run);
	}
}

/* Two paths in one binary are two files, though each profile of it may have only one of them. */
static void part_files_of_each_build(struct function_set *set)
{
	LOCAL_VECTOR(struct member, members);
	uint32_t rivalry = set->profile_count;

	vector_each(function, &set->functions) {
		string_id content = set->binaries.items[function->binary].content;
		bool has_whole_path = function->line || !function->is_local;

		if (content && function->file && has_whole_path)
			vector_push(&members, { content, function, 0, 0 });
	}
	struct group rest = { set, members.items, .count = members.count };

	for (sort(rest, compare_keys); rest.count; rivalry++) {
		struct group run = take_run(&rest);

		group_each(member, run)
			short_paths_add_rival(&set->files, member->function->file, rivalry);
	}
}

void function_set_assign_names(struct function_set *set)
{
	find_first_profiles(set);
	if (set->profile_count > 1)
		part_files_of_each_build(set);
	binary_display_names_assign(set);
	AUTO_FREE uint32_t *counts = NEW_ARRAY(uint32_t, set->strings.texts.count);
	LOCAL_VECTOR(struct member, members);

	vector_each(function, &set->functions)
		counts[function->name]++;
	vector_each(function, &set->functions) {
		const struct binary_entry *binary = &set->binaries.items[function->binary];

		function->display_name = function->short_name = function->name;
		function->shares_name = is_vdso(set, binary);
		if (counts[function->name] > 1 || binary->kind == MODULE_SCRIPT)
			vector_push(&members, { function->name, function, binary->profile, 0 });
	}
	split((struct group){ set, members.items, .count = members.count }, split_by_binary);
}
