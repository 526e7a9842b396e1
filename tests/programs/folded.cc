// Local functions that are inlined, and whose out-of-line copies have the same code.
#define STEP(...)                                                                                  \
	static inline __attribute__((always_inline)) void step(__VA_ARGS__)                        \
	{                                                                                          \
		for (long i = 0; i < 60000000; i++)                                                \
			sink += AMOUNT;                                                            \
	}

volatile long sink;

namespace
{
#define AMOUNT 1
struct Parser {
	STEP()
};
struct Writer {
	STEP()
};
template <typename T> struct Box {
	STEP()
};
#undef AMOUNT
#define AMOUNT 2
template <typename T> struct Alone {
	STEP(int)
};
} // namespace

void (*volatile copies[])() = { Parser::step, Writer::step, Box<int>::step, Box<char>::step };
void (*volatile unfolded)(int) = Alone<long>::step;

#define CALLER(name, call)                                                                         \
	extern "C" __attribute__((noinline)) void name()                                           \
	{                                                                                          \
		call;                                                                              \
		sink += __LINE__;                                                                  \
	}

CALLER(in_parser, Parser::step())
CALLER(in_writer, Writer::step())
CALLER(in_int, Box<int>::step())
CALLER(in_char, Box<char>::step())
CALLER(in_alone, Alone<long>::step(0))

int main()
{
	in_parser();
	in_writer();
	in_int();
	in_char();
	in_alone();
}
