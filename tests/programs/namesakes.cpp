// Functions to which gcc gives no linkage name. Each takes its own number of page faults.
#include <sys/mman.h>
#include <unistd.h>

#define INLINED __attribute__((always_inline))
#define PAGES 512

static volatile char *volatile next_page;
static long page_size;

// A macro, so that the faults are its user's own.
#define FAULT(count)                                                                               \
	for (int left_ = (count); left_; left_--, next_page = next_page + page_size)               \
	*next_page = 1

namespace
{
struct Parser {
	INLINED void step()
	{
		FAULT(90);
	}
};

struct Writer {
	INLINED void step()
	{
		FAULT(30);
	}
};
} // namespace

static inline INLINED void both_ways(int count)
{
	FAULT(count);
}

static void (*volatile out_of_line)(int) = both_ways;

int main()
{
	page_size = getpagesize();
	void *pages = mmap(nullptr, PAGES * page_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, PAGES * page_size, MADV_NOHUGEPAGE);
	next_page = static_cast<char *>(pages);

	auto compress = []() INLINED { FAULT(120); };
	auto encrypt = []() INLINED { FAULT(60); };

	Parser().step();
	Writer().step();
	compress();
	encrypt();
	both_ways(25);
	out_of_line(25);
}
