// Code of many shapes for debug information to describe: templates, lambdas, local scopes, cold paths.
#include <cstdio>
#include <cstdlib>
#include <map>

int checksum(const char *text);

namespace shop
{
namespace
{
struct Ledger {
	std::map<int, long> totals;

	void add(int key, long amount)
	{
		if (__builtin_expect(amount < 0, 0))
			abort();
		totals[key] += amount;
	}
};
} // namespace

template <typename Visit> __attribute__((noinline)) long tally(int count, Visit visit)
{
	Ledger ledger;
	for (int i = 0; i < count; i++)
		ledger.add(i % 7, visit(i));
	ledger.totals.erase(3);
	return ledger.totals.size() + ledger.totals[1];
}
} // namespace shop

int main(int argc, char **argv)
{
	printf("%ld\n", shop::tally(argc * 100, [&](int i) { return i * i + checksum(argv[0]); }));
	return 0;
}
