#include "views/flame/palette.h"

#include <zlib.h>

/* Shades lie between two colours, both light enough for black text. */
struct shades {
	uint32_t from;
	uint32_t to;
};

static const struct shades fire = { 0xf0704f, 0xf9c74f };
static const struct shades red = { 0xef6a62, 0xf8a097 };
static const struct shades orange = { 0xf08c2e, 0xf9b872 };
static const struct shades yellow = { 0xdcc12f, 0xf3e27a };
static const struct shades green = { 0x58b868, 0xa5dc86 };
static const struct shades aqua = { 0x45bcc0, 0x94e0dc };
static const struct shades blue = { 0x6a9fe6, 0xa3c8f5 };
static const struct shades purple = { 0xb088dc, 0xd6b8f0 };
static const struct shades grey = { 0xc4c4c4, 0xd6d6d6 };

struct palette {
	const char *name;
	const struct shades *native;
	const struct shades *kernel;
	const struct shades *generated;
};

static const struct palette palettes[] = {
	{ "hot", &fire, &blue, &green },       { "mem", &green, &blue, &yellow },
	{ "io", &blue, &orange, &green },      { "red", &red, &blue, &green },
	{ "orange", &orange, &blue, &green },  { "yellow", &yellow, &blue, &green },
	{ "green", &green, &blue, &yellow },   { "aqua", &aqua, &orange, &purple },
	{ "blue", &blue, &orange, &green },    { "purple", &purple, &orange, &green },
	{ "wakeup", &aqua, &orange, &purple }, { "chain", &blue, &aqua, &green },
	{ "java", &red, &orange, &green },     { "js", &red, &orange, &green },
	{ "perl", &red, &orange, &green },
};

const struct palette *palette_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(palettes); i++) {
		if (!name || !strcmp(name, palettes[i].name))
			return &palettes[i];
	}
	return NULL;
}

static uint32_t blend(struct shades shades, uint8_t mix)
{
	uint32_t colour = 0;

	for (unsigned shift = 0; shift <= 16; shift += 8) {
		uint32_t from = shades.from >> shift & UINT8_MAX;
		uint32_t to = shades.to >> shift & UINT8_MAX;

		colour |= (from * (UINT8_MAX - mix) + to * mix) / UINT8_MAX << shift;
	}
	return colour;
}

uint32_t palette_colour(const struct palette *palette, enum module_kind kind, const char *name)
{
	const struct shades *by_kind[MODULE_KIND_COUNT] = {
		[MODULE_UNKNOWN] = &grey,
		[MODULE_NATIVE] = palette->native,
		[MODULE_KERNEL] = palette->kernel,
		[MODULE_JIT] = palette->generated,
		[MODULE_SCRIPT] = palette->generated,
	};

	return blend(*by_kind[kind],
		     (uint8_t)crc32_z(0, (const unsigned char *)name, strlen(name)));
}

uint32_t palette_wall_colour(enum module_kind kind, const char *name, double waiting)
{
	static const struct palette warm = { "", &fire, &orange, &yellow };
	static const struct palette cold = { "", &blue, &aqua, &purple };

	return blend((struct shades){ palette_colour(&warm, kind, name),
				      palette_colour(&cold, kind, name) },
		     (uint8_t)(waiting * UINT8_MAX));
}

uint32_t palette_change_colour(double change)
{
	struct shades shades = { 0xe8e6e2, change > 0 ? 0xf0524a : 0x4f8fe8 };

	return blend(shades, (uint8_t)(MIN(change > 0 ? change : -change, 1) * UINT8_MAX));
}
