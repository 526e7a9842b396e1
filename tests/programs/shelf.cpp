// Its time goes to a member of a class template, reached through a lambda and std::function.
#include <functional>

#include "spin.h"

namespace store
{
template <typename Item> struct Shelf {
	KEEP void sort(int milliseconds, const Item &)
	{
		SPIN(milliseconds);
	}
};
} // namespace store

int main()
{
	std::function<void(int)> work = [](int milliseconds) {
		store::Shelf<long>().sort(milliseconds, 0);
	};

	work(300);
}
