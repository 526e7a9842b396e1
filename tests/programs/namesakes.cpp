// Functions to which gcc gives no linkage name. Each takes a share of its own.
#include "spin.h"

#define INLINED __attribute__((always_inline))

namespace
{
struct Parser {
	INLINED void step()
	{
		SPIN(90);
	}
};

struct Writer {
	INLINED void step()
	{
		SPIN(30);
	}
};
} // namespace

static inline INLINED void both_ways(int milliseconds)
{
	SPIN(milliseconds);
}

static void (*volatile out_of_line)(int) = both_ways;

int main()
{
	auto compress = []() INLINED { SPIN(120); };
	auto encrypt = []() INLINED { SPIN(60); };

	Parser().step();
	Writer().step();
	compress();
	encrypt();
	both_ways(25);
	out_of_line(25);
}
