#include "dtrace/kernel_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/file.h"
#include "base/text.h"
#include "dtrace/types.h"
#include "linux/bpf_loader.h"

#define MOST_TRAMPOLINE_ARGUMENTS 6

/* The types of the kernel, or of one module. */
struct type_set {
	const char *module;
	struct btf *btf;      /* NULL if the module has none */
	struct map functions; /* ids by a hash of the name; filled when first needed */
};

struct d_kernel {
	struct btf *btf;
	VECTOR(struct type_set) sets;
	struct map types; /* by the address of their BTF */
	struct buffer symbols;
};

static void release(void *object)
{
	struct d_kernel *kernel = object;

	vector_each(set, &kernel->sets) {
		map_deinit(&set->functions);
		if (set->btf != kernel->btf)
			btf__free(set->btf);
	}
	btf__free(kernel->btf);
	map_deinit(&kernel->types);
	buffer_deinit(&kernel->symbols);
}

static struct d_kernel *kernel_of(struct d_script *script)
{
	if (!script->kernel) {
		script->kernel = d_allocate(script, sizeof(*script->kernel));
		d_push(script, &script->releases, { release, script->kernel });
	}
	return script->kernel;
}

static const struct btf *btf_of(struct d_script *script)
{
	struct d_kernel *kernel = kernel_of(script);

	if (!kernel->btf)
		kernel->btf = btf__parse_raw(KERNEL_BTF);
	if (!kernel->btf)
		d_fail(script, NULL,
		       "the script needs the kernel's types, and " KERNEL_BTF " cannot be "
		       "read; use a kernel built with CONFIG_DEBUG_INFO_BTF");
	return kernel->btf;
}

static struct d_type *import(struct d_script *script, const struct btf *btf, uint32_t id);

static struct d_type *import_integer(struct d_script *script, const struct btf *btf,
				     const struct btf_type *type)
{
	if (type->size > sizeof(uint64_t))
		return d_array_of(script, D_ULONG(script), type->size / sizeof(uint64_t));
	if (!btf_is_int(type))
		return d_integer_type(script, type->size, type->size >= sizeof(int));
	if (!strcmp(btf__name_by_offset(btf, type->name_off), "char"))
		return D_NEW(script, struct d_type, D_INTEGER, .name = "char", .size = 1,
			     .alignment = 1, .is_signed = btf_int_encoding(type) & BTF_INT_SIGNED,
			     .is_character = true, .is_complete = true);
	if (btf_int_encoding(type) & BTF_INT_BOOL)
		return script->types.boolean;
	return d_integer_type(script, type->size, btf_int_encoding(type) & BTF_INT_SIGNED);
}

static uint64_t alignment_of(const struct btf *btf, uint32_t id)
{
	int alignment = btf__align_of(btf, id);

	return alignment > 0 ? (uint64_t)alignment : 1;
}

/* Members are imported only when asked for, or one structure would bring in all others. */
static struct d_type *import_record(struct d_script *script, const struct btf *btf, uint32_t id,
				    const struct btf_type *type)
{
	const char *tag = btf__name_by_offset(btf, type->name_off);
	bool is_union = btf_is_fwd(type) ? btf_kflag(type) : btf_is_union(type);
	bool is_known = !btf_is_fwd(type);

	return D_NEW(
		script, struct d_type, .kind = is_union ? D_UNION : D_STRUCT,
		.name = *tag ? d_format_text(script, "%s %s", is_union ? "union" : "struct", tag)
			     : NULL,
		.size = is_known ? type->size : 0,
		.alignment = is_known ? alignment_of(btf, id) : 1, .btf = btf,
		.kernel_id = is_known ? id : 0, .is_complete = is_known);
}

static struct d_type *convert(struct d_script *script, const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	switch (btf_kind(type)) {
	case BTF_KIND_UNKN:
		return script->types.nothing;
	case BTF_KIND_INT:
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		return import_integer(script, btf, type);
	case BTF_KIND_FLOAT:
		return script->types.floats[type->size / sizeof(double)];
	case BTF_KIND_PTR:
		return d_pointer_to(script, import(script, btf, type->type));
	case BTF_KIND_ARRAY:
		return d_array_of(script, import(script, btf, btf_array(type)->type),
				  btf_array(type)->nelems);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_FWD:
		return import_record(script, btf, id, type);
	case BTF_KIND_FUNC_PROTO:
		return D_NEW(script, struct d_type, .kind = D_FUNCTION);
	default:
		return import(script, btf, type->type);
	}
}

static struct d_type *import(struct d_script *script, const struct btf *btf, uint32_t id)
{
	uintptr_t key = (uintptr_t)btf__type_by_id(btf, id);
	struct d_type *type = map_get(&script->kernel->types, key);

	if (!type) {
		type = convert(script, btf, id);
		map_put(&script->kernel->types, key, type);
	}
	return type;
}

static struct d_type *find(struct d_script *script, const char *name, uint32_t kind)
{
	int id = btf__find_by_name_kind(btf_of(script), name, kind);

	return id > 0 ? import(script, btf_of(script), (uint32_t)id) : NULL;
}

struct d_type *d_kernel_typedef(struct d_script *script, const char *name)
{
	return find(script, name, BTF_KIND_TYPEDEF);
}

struct d_type *d_kernel_enumeration(struct d_script *script, const char *tag)
{
	return find(script, tag, BTF_KIND_ENUM);
}

struct d_type *d_kernel_function(struct d_script *script, const char *name)
{
	return find(script, name, BTF_KIND_FUNC);
}

bool d_kernel_enumerator(struct d_script *script, const char *name, int64_t *value)
{
	const struct btf *btf = btf_of(script);

	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		for (int i = 0; btf_is_enum(type) && i < btf_vlen(type); i++) {
			if (!strcmp(btf__name_by_offset(btf, btf_enum(type)[i].name_off), name)) {
				*value = btf_enum(type)[i].val;
				return true;
			}
		}
	}
	return false;
}

void d_kernel_complete(struct d_script *script, struct d_type *type)
{
	if (!type->kernel_id && type->name) {
		struct d_type *known =
			find(script, strchr(type->name, ' ') + 1,
			     type->kind == D_UNION ? BTF_KIND_UNION : BTF_KIND_STRUCT);
		struct d_type *pointer = type->pointer;

		if (known)
			*type = *known;
		type->pointer = pointer;
	}
	if (!type->kernel_id)
		return;
	const struct btf *btf = type->btf;
	const struct btf_type *record = btf__type_by_id(btf, type->kernel_id);

	type->kernel_id = 0;
	for (uint32_t i = 0; i < btf_vlen(record); i++)
		d_push(script, &type->members,
		       { .name = btf__name_by_offset(btf, btf_members(record)[i].name_off),
			 .type = import(script, btf, btf_members(record)[i].type),
			 .bit_offset = btf_member_bit_offset(record, i),
			 .bit_size = btf_member_bitfield_size(record, i) });
}

uint32_t d_kernel_offset(struct d_script *script, const char *structure, const char *path)
{
	struct d_type *type = find(script, structure, BTF_KIND_STRUCT);
	uint64_t bits = 0;

	if (!type)
		d_fail(script, NULL, "this kernel has no struct %s; Sonde needs an update",
		       structure);
	for (const char *rest = path; *rest; rest += *rest == '.') {
		size_t length = strcspn(rest, ".");
		const struct d_member *member = d_find_member(
			script, NULL, type, arena_copy_text(&script->arena, rest, length));

		bits += member->bit_offset;
		type = member->type;
		rest += length;
	}
	return (uint32_t)(bits / 8);
}

static struct type_set *set_of(struct d_script *script, const char *module)
{
	const struct btf *base = btf_of(script);
	struct d_kernel *kernel = script->kernel;

	vector_each(set, &kernel->sets) {
		if (!strcmp(set->module, module))
			return set;
	}
	struct btf *btf =
		strcmp(module, "vmlinux") != 0
			? btf__parse_raw_split(d_format_text(script, "/sys/kernel/btf/%s", module),
					       kernel->btf)
			: kernel->btf;

	d_push(script, &kernel->sets, { module, .btf = btf });
	for (uintptr_t id = btf == base ? 1 : btf__type_cnt(base); btf && id < btf__type_cnt(btf);
	     id++) {
		const struct btf_type *type = btf__type_by_id(btf, (uint32_t)id);
		const char *name =
			btf_is_func(type) ? btf__name_by_offset(btf, type->name_off) : NULL;

		if (name)
			map_put(&vector_last(&kernel->sets).functions,
				hash_bytes(name, strlen(name)), (void *)id);
	}
	return &vector_last(&kernel->sets);
}

struct d_signature d_kernel_signature(struct d_script *script, const char *module, const char *name)
{
	const struct type_set *set = set_of(script, module);
	uint32_t id = (uint32_t)(uintptr_t)map_get(&set->functions, hash_bytes(name, strlen(name)));
	struct d_signature signature = { 0 };

	if (!id)
		return signature;
	const struct btf_type *prototype =
		btf__type_by_id(set->btf, btf__type_by_id(set->btf, id)->type);
	bool is_plain =
		set->btf == script->kernel->btf && btf_vlen(prototype) <= MOST_TRAMPOLINE_ARGUMENTS;

	signature.result = import(script, set->btf, prototype->type);
	for (int i = 0; i < btf_vlen(prototype); i++) {
		struct d_type *type = import(script, set->btf, btf_params(prototype)[i].type);

		is_plain &= d_is_scalar(type);
		/* A parameter that takes more than a register would shift those after it. */
		if (!d_is_scalar(type) && type->size != sizeof(uint64_t) &&
		    type->size != sizeof(uint32_t))
			break;
		d_push(script, &signature.parameters, type);
	}
	if (is_plain && (d_is_scalar(signature.result) || signature.result->kind == D_VOID))
		signature.trampoline_id = id;
	return signature;
}

/* In some releases, preempt_count is a member of pcpu_hot. */
uint32_t d_kernel_preemption_count(struct d_script *script, uint32_t *offset)
{
	int id = btf__find_by_name_kind(btf_of(script), "pcpu_hot", BTF_KIND_VAR);

	*offset = id > 0 ? d_kernel_offset(script, "pcpu_hot", "preempt_count") : 0;
	if (id <= 0)
		id = btf__find_by_name_kind(btf_of(script), "__preempt_count", BTF_KIND_VAR);
	return (uint32_t)MAX(id, 0);
}

/* A line of kallsyms reads "ADDRESS KIND NAME", and then a tab and "[MODULE]" if it has one. */
uint64_t d_kernel_symbol_address(struct d_script *script, const char *at, const char *module,
				 const char *name)
{
	struct buffer *symbols = &kernel_of(script)->symbols;
	const char *word = d_format_text(script, " %s", name);
	const char *end =
		!strcmp(module, "vmlinux") ? "\n" : d_format_text(script, "\t[%s]", module);

	if (!symbols->size)
		file_read_trusted(AT_FDCWD, "/proc/kallsyms", symbols);
	for (const char *found = buffer_text(symbols); (found = strstr(found, word)); found++) {
		const char *after = found + strlen(word);

		if (*module ? !text_starts_with(after, end) : *after != '\n' && *after != '\t')
			continue;
		while (found > symbols->data && found[-1] != '\n')
			found--;
		if (!strtoull(found, NULL, 16))
			d_fail(script, at,
			       "the kernel hides the address of '%s'; run with sudo, with "
			       "kernel.kptr_restrict below 2",
			       name);
		return strtoull(found, NULL, 16);
	}
	d_fail(script, at,
	       "the kernel has no symbol '%s'; see /proc/kallsyms, which lists variables only if "
	       "the "
	       "kernel was built with CONFIG_KALLSYMS_ALL",
	       name);
}
