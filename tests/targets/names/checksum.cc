// A second unit for words.cc, so that split and shared debug information has more than one to tell apart.
#include <map>

int checksum(const char *text);

static inline int mix(int sum, int letter)
{
	return (sum * 31 + letter) % 65521;
}

int checksum(const char *text)
{
	std::map<int, long> seen;
	int sum = 0;
	for (; *text; text++)
		sum = mix(sum, *text + seen[*text]++);
	return sum;
}
