/* A C++ library that uses <profd.h>, and leaves a scope by an exception. */
#include <profd.h>

static __attribute__((noinline)) void fail()
{
	PROFD_SCOPE("thrown");
	throw 1;
}

extern "C" void library_enter(void (*call_back)())
{
	profd_label("from", "library");
	PROFD_SCOPE("library");
	try {
		fail();
	} catch (int) {
		call_back();
	}
}
