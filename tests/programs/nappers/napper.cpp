#include <thread>

static __attribute__((noinline)) void nap()
{
	std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

int main()
{
	nap();
}
