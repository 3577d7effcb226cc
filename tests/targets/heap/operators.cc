// Allocates known amounts through C++'s operators and containers, and has some of them throw.
#include <cstdint>
#include <list>
#include <new>
#include <vector>

#include "tests/targets/heap/known.h"

struct Plain {
	char bytes[40];
};

struct alignas(128) Wide {
	char bytes[256];
};

template <typename T> static inline __attribute__((always_inline)) T *kept(T *block)
{
	return static_cast<T *>(keep(block));
}

extern "C" {
SITE void site_new()
{
	for (int i = 0; i < 1000; i++)
		delete kept(new Plain);
	kept(new Plain);
}

SITE void site_array()
{
	delete[] kept(new char[1000]);
	kept(new char[500]);
}

SITE void site_nothrow()
{
	delete kept(new (std::nothrow) Plain);
	kept(new (std::nothrow) char[10]);
}

SITE void site_wide()
{
	delete kept(new Wide);
	delete[] kept(new Wide[2]);
	kept(new (std::nothrow) Wide);
}

SITE void site_containers()
{
	static std::vector<int> numbers;
	numbers.reserve(1000);
	std::list<long> list(50);
	keep(&list);
}

SITE int count_throws()
{
	volatile size_t too_much = PTRDIFF_MAX / 2;
	int throws = 0;
	for (int i = 0; i < 10; i++) {
		try {
			keep(i % 2 ? operator new(too_much) : operator new[](too_much));
		} catch (const std::bad_alloc &) {
			throws++;
		}
	}
	return throws + !operator new(too_much, std::nothrow);
}
}

int main()
{
	site_new();
	site_array();
	site_nothrow();
	site_wide();
	site_containers();
	return count_throws() != 11;
}
