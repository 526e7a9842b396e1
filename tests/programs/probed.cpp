/* Calls whose number, order and values are known. The first argument says which. */
#define _SDT_HAS_SEMAPHORES 1
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

__attribute__((section(".probes"))) volatile unsigned short shop_sale_semaphore;

namespace shop
{
KEEP long price(long count, long each)
{
	if (count < 0)
		throw std::range_error("negative");
	return count * each;
}

KEEP long order(long count)
{
	return price(count, 7) + 1;
}
} // namespace shop

extern "C" KEEP long checkout(long count)
{
	try {
		return shop::order(count) + 1;
	} catch (const std::range_error &) {
		return shop::price(0, 0) - 1;
	}
}

extern "C" KEEP void show(const char *)
{
}

static void sell()
{
	printf("semaphore %d\n", shop_sale_semaphore);
	STAP_PROBE3(shop, sale, "pear", checkout(1), static_cast<short>(-3));
	STAP_PROBE3(shop, sale, "plum", checkout(2), static_cast<short>(-4));
}

/* The text is in the file's cache, and not yet in this process's page table. */
static void show_untouched()
{
	int fd = memfd_create("text", 0);

	if (write(fd, "untouched", 10) == 10)
		show(static_cast<char *>(mmap(nullptr, 10, PROT_READ, MAP_SHARED, fd, 0)));
}

int main(int argc, char **argv)
{
	const std::string mode = argc > 1 ? argv[1] : "";

	if (mode == "sell")
		sell();
	else if (mode == "untouched")
		show_untouched();
	else if (mode == "load")
		reinterpret_cast<void (*)()>(dlsym(dlopen(argv[2], RTLD_NOW), "run"))();
	else if (mode == "allocate")
		show(static_cast<char *>(malloc(1234567)));
	else
		printf("total %ld\n", checkout(3) + checkout(-1));
	return 0;
}
