/* The HotSpot runtime: symbolizes and unwinds the frames of a JVM's generated code. */
#include <errno.h>

#include "base/clock.h"
#include "runtimes/hotspot/roles.h"
#include "runtimes/hotspot/unwind.h"
#include "unwind/runtime.h"

#define UNKNOWN_METHOD "[unknown Java method]"

struct hotspot {
	struct runtime runtime;
	struct java_unwinder unwinder;
	char *path;
	bool has_given_up;
	unsigned tries; /* to read its tables before a sample needs them */
	uint64_t next_try;
	module_id modules[BLOB_NATIVE_WRAPPER + 1];
};

/* A JVM that is starting has no VMStructs tables yet. One that runs generated code has them. */
static bool get_ready(struct hotspot *hotspot, bool must_be_up)
{
	struct jvm_cache *cache = &hotspot->unwinder.cache;
	struct profile *profile = hotspot->runtime.services->profile;

	if (cache->heaps.count || hotspot->has_given_up)
		return !hotspot->has_given_up;
	struct error *error = cache->jvm.version ? NULL : jvm_read_tables(&cache->jvm);
	int failure = error && !remote_memory_read(&cache->jvm.memory, cache->jvm.exports[0],
						   &(char){ 0 }, 1)
			      ? cache->jvm.memory.failure
			      : 0;

	if (failure == EPERM || failure == ENOSYS)
		runtime_warn_refusal(profile, hotspot->runtime.kind->language.title, failure);
	else if (error && must_be_up && failure != ESRCH)
		runtime_warn_unknown(hotspot->runtime.services, hotspot->path, error->message,
				     JVM_KNOWN_VERSIONS);
	hotspot->has_given_up = error && must_be_up;
	if (error_discard(error) || !code_heaps_read(&cache->jvm, &cache->heaps))
		return false;
	hotspot->unwinder.call_stub_return = jvm_get(&cache->jvm, 0, JVM_CALL_STUB_RETURN);
	jvm_cache_watch(cache);
	return true;
}

static struct runtime *create(struct runtime common, const struct mapping *mapping)
{
	static const char *const titles[] = { [BLOB_STUB] = HOTSPOT_STUBS_MODULE,
					      [BLOB_INTERPRETER] = "[java interpreted]",
					      [BLOB_COMPILED] = "[java compiled]",
					      [BLOB_NATIVE_WRAPPER] = "[java compiled]" };
	struct profile *profile = common.services->profile;
	struct hotspot *hotspot = NEW(struct hotspot);

	hotspot->runtime = common;
	hotspot->path = string_copy(mapping->binary->path);
	for (size_t i = 0; i < COUNT_OF(titles); i++)
		hotspot->modules[i] = profile_intern_module(
			profile,
			(struct module){ .path = strings_intern(&profile->strings, titles[i]),
					 .kind = MODULE_JIT,
					 .symbol_quality = SYMBOLS_DEBUG_INFO });
	jvm_init(&hotspot->unwinder.cache.jvm, common.pid, mapping->binary->file, mapping->shift);
	return &hotspot->runtime;
}

static void destroy(struct runtime *runtime)
{
	struct hotspot *hotspot = (struct hotspot *)runtime;

	java_unwinder_deinit(&hotspot->unwinder);
	free(hotspot->path);
	free(hotspot);
}

static void watch(struct runtime *runtime)
{
	struct hotspot *hotspot = (struct hotspot *)runtime;
	uint64_t now = clock_now();

	if (hotspot->unwinder.cache.heaps.count) {
		jvm_cache_watch(&hotspot->unwinder.cache);
	} else if (now >= hotspot->next_try) {
		get_ready(hotspot, false);
		hotspot->tries++;
		hotspot->next_try = now + (MILLISECOND << MIN(hotspot->tries, 16));
	}
}

static struct source_frame named_frame(struct hotspot *hotspot, const char *text)
{
	return (struct source_frame){ .function = strings_intern(
					      &hotspot->runtime.services->profile->strings, text) };
}

static struct source_frame describe(struct hotspot *hotspot, const struct java_method *method,
				    uint32_t bytecode)
{
	struct strings *strings = &hotspot->runtime.services->profile->strings;
	struct source_frame frame = { .line = java_method_line(&hotspot->unwinder.cache.jvm, method,
							       bytecode) };
	LOCAL_BUFFER(name);
	LOCAL_BUFFER(path);
	LOCAL_BUFFER(parameters);

	java_method_append_class(method, &name);
	buffer_format(&name, ".%s", method->name.data);
	java_method_append_path(method, &path);
	java_method_append_parameters(method, &parameters);
	frame.function = strings_intern(strings, buffer_text(&name));
	frame.file = strings_intern(strings, buffer_text(&path));
	frame.declaration.signature = strings_intern(strings, buffer_text(&parameters));
	return frame;
}

static location_id locate_frames(struct hotspot *hotspot, enum blob_kind kind,
				 const struct source_frame *frames, size_t count)
{
	return profile_intern_named(hotspot->runtime.services->profile, hotspot->modules[kind],
				    frames, count);
}

static location_id locate_named(struct hotspot *hotspot, enum blob_kind kind, const char *text)
{
	return locate_frames(hotspot, kind, (struct source_frame[]){ named_frame(hotspot, text) },
			     1);
}

static struct known_method *trusted_method(struct hotspot *hotspot, uint64_t address, uint64_t time)
{
	struct jvm_cache *cache = &hotspot->unwinder.cache;
	struct known_method *known = jvm_cache_method(cache, address, time);

	return known && jvm_cache_trusts_method(cache, known, time) ? known : NULL;
}

static location_id locate_interpreted(struct hotspot *hotspot,
				      const struct java_activation *activation, uint64_t time)
{
	struct known_method *known =
		activation->method ? trusted_method(hotspot, activation->method, time) : NULL;
	uint64_t bytecode = 0;

	if (!known)
		return locate_named(hotspot, BLOB_INTERPRETER,
				    activation->method ? UNKNOWN_METHOD : "Interpreter");
	for (size_t i = COUNT_OF(activation->bytecodes); i--;) {
		uint64_t offset = activation->bytecodes[i] - known->method.bytecodes;

		bytecode = offset < known->method.bytecode_count ? offset : bytecode;
	}
	location_id id = (location_id)(uintptr_t)map_get(&known->locations, bytecode);

	if (!id) {
		id = locate_frames(hotspot, BLOB_INTERPRETER,
				   (struct source_frame[]){
					   describe(hotspot, &known->method, (uint32_t)bytecode) },
				   1);
		map_put(&known->locations, bytecode, (void *)(uintptr_t)id);
	}
	return id;
}

/* Only calls and safepoints have scopes. Code between them takes the next scope, as in the JVM. */
static location_id locate_compiled(struct hotspot *hotspot, struct known_blob *known, uint64_t pc,
				   uint64_t time)
{
	const struct pc_desc *desc =
		pc < known->blob.frame_complete ? NULL : blob_pc_desc_from(&known->blob, pc);
	location_id id = (location_id)(uintptr_t)map_get(&known->locations, (uint64_t)desc);
	struct source_frame frames[INLINE_DEPTH_LIMIT];
	struct scope scopes[INLINE_DEPTH_LIMIT];
	bool is_sure = true;

	if (!jvm_cache_trusts_blob(&hotspot->unwinder.cache, known, time))
		return locate_named(hotspot, BLOB_COMPILED, UNKNOWN_METHOD);
	if (id)
		return id;
	size_t count = blob_scopes(&hotspot->unwinder.cache.jvm, &known->blob, desc, scopes);

	for (size_t i = 0; i < count; i++) {
		struct known_method *method = trusted_method(hotspot, scopes[i].method, time);

		frames[i] = method ? describe(hotspot, &method->method, scopes[i].bytecode)
				   : named_frame(hotspot, UNKNOWN_METHOD);
		is_sure &= method != NULL;
	}
	id = locate_frames(hotspot, BLOB_COMPILED, frames, count);
	if (is_sure)
		map_put(&known->locations, (uint64_t)desc, (void *)(uintptr_t)id);
	return id;
}

static location_id locate(struct hotspot *hotspot, const struct java_activation *activation,
			  bool is_return_address, uint64_t time)
{
	struct known_blob *known =
		jvm_cache_blob(&hotspot->unwinder.cache, activation->pc - is_return_address, time);

	if (!known)
		return locate_named(hotspot, BLOB_COMPILED, UNKNOWN_METHOD);
	if (known->blob.kind == BLOB_INTERPRETER)
		return locate_interpreted(hotspot, activation, time);
	if (known->blob.kind != BLOB_STUB)
		return locate_compiled(hotspot, known, activation->pc + !is_return_address, time);
	return locate_named(hotspot, BLOB_STUB,
			    activation->pc == hotspot->unwinder.call_stub_return
				    ? "call_stub"
				    : known->blob.name.data);
}

static enum generated_step step(struct runtime *runtime, const struct raw_sample *raw,
				struct generated_frame frame)
{
	struct hotspot *hotspot = (struct hotspot *)runtime;
	struct java_activation activation = { .pc = frame.pc };
	enum generated_step result = GENERATED_NAMED;

	hotspot->unwinder.cache.jvm.memory.other_tid = raw->tid;
	if (!get_ready(hotspot, true) || !code_heaps_find(&hotspot->unwinder.cache.heaps, frame.pc))
		return GENERATED_FOREIGN;
	runtime->services->hurried_at = raw->time;
	if (frame.registers)
		result = java_unwind(&hotspot->unwinder, raw->time, frame, &activation);
	vector_push(frame.locations,
		    locate(hotspot, &activation, frame.is_return_address, raw->time));
	return result;
}

static void visit_ids(struct runtime *runtime, const struct id_visitor *visitor)
{
	struct hotspot *hotspot = (struct hotspot *)runtime;
	struct jvm_cache *cache = &hotspot->unwinder.cache;

	for (size_t i = 0; i < COUNT_OF(hotspot->modules); i++)
		visitor->module(visitor->context, &hotspot->modules[i]);
	vector_each(entry, &cache->blobs)
		visit_location_map(visitor, &entry->known->locations);
	map_each(entry, &cache->methods)
		visit_location_map(visitor, &((struct known_method *)entry->value)->locations);
}

static const struct launcher launcher = {
	"java",
	.kind = LAUNCHER_INTERPRETER,
	.letters = "",
	.flags = "-D* -X* -agentlib:* -agentpath:* -javaagent:* -verbose -verbose:* -server "
		 "-client -[ed]a -[ed]a:* -[ed]sa -enable*assertions* -disable*assertions* "
		 "-showversion --enable-preview --illegal-*=* --sun-misc-*=*",
	.valued = "-cp -classpath --class-path -p --module-path --upgrade-module-path --add-* "
		  "--limit-modules --patch-module --enable-native-access --source",
	.shown = "-jar -m --module"
};

const struct runtime_kind hotspot_runtime = {
	.language = { .name = "hotspot",
		      .title = "Java",
		      .launcher = &launcher,
		      .refine_role = hotspot_refine_role },
	.usual_file = "jvm.so",
	.marker = JVM_MARKER,
	.create = create,
	.destroy = destroy,
	.visit_ids = visit_ids,
	.watch = watch,
	.step = step,
};
