#include "dtrace/sources.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/input.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/text_encoding.h"
#include "formats/decompress.h"

#define SOURCE_SIZE_LIMIT (16 * MIB)

/* Any kind of line ending becomes a newline. */
static void append_lines(struct buffer *text, struct span bytes)
{
	for (size_t i = 0; i < bytes.size; i++) {
		if (bytes.data[i] != '\r')
			buffer_append_byte(text, bytes.data[i]);
		else if (i + 1 == bytes.size || bytes.data[i + 1] != '\n')
			buffer_append_byte(text, '\n');
	}
}

static struct error *read_file(const char *path, struct buffer *text)
{
	LOCAL_INPUT(input);

	if (strcmp(path, "-") != 0 && access(path, R_OK))
		return error_advise(error_system(errno, "cannot read the script %s", path),
				    "check its name, or give D itself with -n");
	TRY(input_init(&input, path));
	decompress_input(&input);
	text_encoding_decode_input(&input);
	struct span bytes = input_peek(&input, SOURCE_SIZE_LIMIT + 1);

	if (input.failure)
		return error_advise(error_system(input.failure, "cannot read %s", path),
				    "give a file of D");
	if (bytes.size > SOURCE_SIZE_LIMIT || (bytes.size && memchr(bytes.data, '\0', bytes.size)))
		return error_create("%s is not text of at most 16 MiB; give a D script with -s, "
				    "and a program with -c; " ENCODING_ADVICE,
				    path);
	append_lines(text, bytes);
	return NULL;
}

/* Without __GNUC__ the system's headers keep to plain C. */
static struct error *preprocess(const char *path, const text_vector *options, struct buffer *text)
{
	static const char *const usual[] = { "cpp",
					     "-xc",
					     "-w",
					     "-U__GNUC__",
					     "-Ulinux",
					     "-Uunix",
					     "-D__SUNW_D=1",
					     "-D__SUNW_D_64",
					     "-D__attribute__(x)=",
					     "-D__extension__=",
					     "-D__signed__=signed",
					     "-D__builtin_va_list=void *",
					     "-iquote" };
	CLEANUP(free_pointer_at) text_vector command = { 0 };
	AUTO_FREE char *folder = string_format("%.*s.", (int)(text_base_name(path) - path), path);
	const char *start = buffer_text(text);

	if (text_starts_with(start, "#!"))
		start += strcspn(start, "\n");
	AUTO_CLOSE int input =
		file_from_memory((struct span){ (const uint8_t *)start, strlen(start) });

	for (size_t i = 0; i < COUNT_OF(usual); i++)
		vector_push(&command, usual[i]);
	vector_push(&command, folder);
	vector_each(option, options)
		vector_push(&command, *option);
	vector_push(&command, NULL);
	lseek(input, 0, SEEK_SET);
	text->size = 0;
	int failure = subprocess_capture(command.items, input, text);

	if (failure > 0)
		return error_advise(error_system(failure, "cannot run the C preprocessor"),
				    "install cpp, or leave -C out");
	return failure ? error_create("the C preprocessor failed; mend what it names above") : NULL;
}

struct error *d_add_source(struct d_script *script, struct d_source_request request,
			   const text_vector *preprocessor)
{
	const char *value = request.value;
	LOCAL_BUFFER(text);

	if (request.is_file)
		TRY(read_file(value, &text));
	else
		append_lines(&text, (struct span){ (const uint8_t *)value, strlen(value) });
	if (preprocessor)
		TRY(preprocess(request.is_file ? value : "", preprocessor, &text));
	value += request.is_file ? 0 : strspn(value, " \t\r\n");
	d_push(script, &script->sources,
	       D_NEW(script, struct d_source,
		     .title = request.is_file
				      ? d_format_text(script, "script '%s'", value)
				      : d_format_text(script, "description '%.*s'",
						      (int)strcspn(value, "{/;\r\n"), value),
		     .path = request.is_file ? value : NULL,
		     .text = arena_copy_text(&script->arena, buffer_text(&text), text.size),
		     .last_field = request.last_field));
	return NULL;
}
