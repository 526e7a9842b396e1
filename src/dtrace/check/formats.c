/* Parses the formats of printf() and printa(), and checks their arguments against them. */
#include <ctype.h>

#include "dtrace/check/checker.h"

#define POINTER_DIGITS 16

struct reader {
	struct d_script *script;
	const char *at;
	const char *next;
	struct d_conversion conversion;
};

static bool accept(struct reader *reader, char wanted)
{
	/* An @ may stand anywhere in a conversion. */
	for (; *reader->next == '@'; reader->next++)
		reader->conversion.is_aggregated = true;
	if (*reader->next != wanted)
		return false;
	reader->next++;
	return true;
}

static int read_width(struct reader *reader, bool *is_given_later)
{
	char *end;

	*is_given_later = accept(reader, '*');
	if (accept(reader, '?'))
		return POINTER_DIGITS;
	if (!isdigit((unsigned char)*reader->next) || *is_given_later)
		return 0;
	long width = strtol(reader->next, &end, 10);

	if (width > D_WIDTH_LIMIT)
		d_fail(reader->script, reader->at, "the width %ld is too large; keep it to %d",
		       width, D_WIDTH_LIMIT);
	reader->next = end;
	return (int)width;
}

/* conversion: FLAG* width? ('.' width?)? LENGTH* LETTER */
static void read_conversion(struct reader *reader)
{
	struct d_conversion *conversion = &reader->conversion;
	const char *start = reader->next - 1;

	for (const char *flags = "-+ #0'", *flag = flags; *flag; flag++) {
		if (!accept(reader, *flag))
			continue;
		if (!strchr(conversion->flags, *flag))
			conversion->flags[strlen(conversion->flags)] = *flag;
		flag = flags - 1;
	}
	conversion->width = read_width(reader, &conversion->takes_width);
	if (accept(reader, '.'))
		conversion->precision = read_width(reader, &conversion->takes_precision);
	if (accept(reader, 'h'))
		conversion->size = accept(reader, 'h') ? sizeof(char) : sizeof(short);
	while (accept(reader, 'l') || accept(reader, 'L') || accept(reader, 'z') ||
	       accept(reader, 'j'))
		continue;
	conversion->letter = *reader->next;
	if (!conversion->letter || !strchr("aAcCdeEfgGikopsSuxXY", conversion->letter))
		d_fail(reader->script, reader->at,
		       "'%.*s' is not a conversion; use %%d, %%u, %%x, %%s or another, and %%%% "
		       "for a percent sign",
		       (int)(reader->next - start) + (conversion->letter != '\0'), start);
	reader->next++;
}

d_format d_check_format(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_script *script = checker->script;
	/* A format stays in the consumer, so strsize does not cut it. */
	const struct d_node *text =
		syntax->kind == D_TEXT ? syntax : d_check_value(checker, syntax);
	d_format format = { 0 };

	if (text->kind != D_TEXT || !text->text)
		d_fail(script, syntax->at,
		       "a format must be a string constant; write \"%%s\" and then this");
	struct reader reader = { script, syntax->at, text->text, { 0 } };
	char *before = d_allocate(script, strlen(text->text) + 1);

	for (char *end = before; *reader.next;) {
		if (*reader.next != '%' || reader.next[1] == '%') {
			*end++ = *reader.next;
			reader.next += 1 + (*reader.next == '%');
			continue;
		}
		reader.conversion = (struct d_conversion){ .before = before, .precision = -1 };
		reader.next++;
		read_conversion(&reader);
		d_push(script, &format, reader.conversion);
		before = ++end;
	}
	d_push(script, &format, { .before = before });
	return format;
}

static bool suits(char letter, const struct d_type *type)
{
	bool is_one_address = d_is_stack_or_symbol(type) && type->form != D_FORM_FRAMES;

	switch (letter) {
	case 's':
	case 'S':
		return type->kind == D_STRING || is_one_address;
	case 'a':
		return d_is_scalar(type) || is_one_address;
	case 'A':
		return is_one_address;
	case 'k':
		return d_is_stack_or_symbol(type) && !is_one_address;
	default:
		return strchr("eEfgG", letter) ? type->kind == D_FLOAT : d_is_scalar(type);
	}
}

static void check_suits(struct d_script *script, const char *at, char letter,
			const struct d_type *type)
{
	if (suits(letter, type))
		return;
	const char *letters = "dsfkA";

	while (*letters && !suits(*letters, type))
		letters++;
	d_fail(script, at, "%%%c does not take %s; %s", letter, d_type_name(script, type),
	       *letters ? d_format_text(script, "use %%%c%s", *letters,
					letter == 's' && d_is_scalar(type)
						? ", or copyinstr() for a process's string"
						: "")
			: "print its members, or use trace()");
}

static struct d_node *check_argument(struct d_checker *checker, const struct d_node *syntax,
				     char letter)
{
	struct d_node *node = d_check_recorded(checker, syntax);
	struct d_node *string = letter == 's' || letter == 'S' ? d_try_string(checker, node) : NULL;

	if (string && !d_is_null(node))
		return string;
	if (letter == 'p' || node->type->kind == D_FUNCTION)
		node = d_decay(checker, node);
	node = d_as_recorded(checker, node);
	if (letter == 'A' && d_is_scalar(node->type))
		node = d_symbol(checker, node, D_FORM_ADDRESS, true);
	check_suits(checker->script, node->at, letter, node->type);
	return node;
}

d_nodes d_check_format_arguments(struct d_checker *checker, const struct d_node *call,
				 d_format format)
{
	struct d_script *script = checker->script;
	d_nodes values = { 0 };
	size_t next = 1;

	for (const struct d_conversion *conversion = format.items; conversion->letter;
	     conversion++) {
		size_t widths = (size_t)conversion->takes_width + conversion->takes_precision;

		if (conversion->is_aggregated)
			d_fail(script, call->list.items[0]->at,
			       "%%@ belongs to printa(); drop the @, or use that");
		if (next + widths >= call->list.count)
			d_fail(script, call->at,
			       "conversion %td (%%%c) has no value; add an argument for it",
			       conversion - format.items + 1, conversion->letter);
		while (widths--)
			d_push(script, &values,
			       d_convert(checker,
					 d_check_integer(checker, call->list.items[next++]),
					 D_INT(script)));
		d_push(script, &values,
		       check_argument(checker, call->list.items[next++], conversion->letter));
	}
	if (next < call->list.count)
		d_fail(script, call->list.items[next]->at,
		       "the format has no conversion for this; add one, or drop the argument");
	return values;
}

void d_check_format_keys(struct d_checker *checker, const char *at, const struct d_action *action)
{
	struct d_script *script = checker->script;
	const struct d_aggregation *first = action->aggregations.items[0];
	const d_fields *keys = &first->entries.keys;
	size_t next = 0;

	for (const struct d_conversion *conversion = action->format.items; conversion->letter;
	     conversion++) {
		size_t widths = (size_t)conversion->takes_width + conversion->takes_precision;

		if (next + widths + !conversion->is_aggregated > keys->count)
			d_fail(script, at,
			       "the format takes more keys than %s has; write %%@%c for its value",
			       first->name, conversion->letter);
		while (widths--)
			check_suits(script, at, 'd', keys->items[next++].type);
		check_suits(script, at, conversion->letter,
			    conversion->is_aggregated ? D_LONG(script) : keys->items[next++].type);
	}
}
