AC_INIT([profd], [0.2.0])
AC_CONFIG_SRCDIR([common/error.c])
AC_CONFIG_AUX_DIR([build-aux/autotools])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AS_IF([test ! -d "$srcdir/agent/arch/$host_cpu"], [AC_MSG_ERROR([profd has no port to $host_cpu])])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AS
AM_PROG_AR
AC_PROG_RANLIB
AC_CHECK_TOOL([NM], [nm])
AC_CHECK_TOOL([OBJCOPY], [objcopy])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_ARG_ENABLE([werror], AS_HELP_STRING([--enable-werror], [treat warnings as errors, as CI does]))
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])
AC_ARG_ENABLE([sanitizers], AS_HELP_STRING([--enable-sanitizers@<:@=address|thread@:>@],
	[build profd and profctl with ASan and UBSan, or with ThreadSanitizer]))
AS_CASE([$enable_sanitizers],
	[yes|address], [SANITIZE="-fsanitize=address,undefined -fno-sanitize-recover=all"],
	[thread], [SANITIZE="-fsanitize=thread"],
	[no|""], [],
	[AC_MSG_ERROR([--enable-sanitizers takes address or thread])])
AC_ARG_ENABLE([coverage], AS_HELP_STRING([--enable-coverage], [count the lines that run, for make coverage; unsafe to install]))
AS_IF([test "$enable_coverage" = yes], [SANITIZE="$SANITIZE --coverage -fprofile-update=atomic"])
AC_SUBST([SANITIZE])
AM_CONDITIONAL([THREAD_SANITIZER], [test "$enable_sanitizers" = thread])
AM_CONDITIONAL([COVERAGE], [test "$enable_coverage" = yes])

AC_MSG_CHECKING([whether $CC can keep a register free for the agent's restartable sequences])
saved_cflags=$CFLAGS
CFLAGS="$CFLAGS -ffixed-r15"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM()], [
	AC_MSG_RESULT([yes])
	AC_SUBST([SECTION_CFLAGS], [-ffixed-r15])
	AC_DEFINE([HAVE_SECTIONS], [1], [Whether the agent can use restartable sequences.])], [
	AC_MSG_RESULT([no; heap samples will cost more])
	AC_DEFINE([HAVE_SECTIONS], [0])])

AC_MSG_CHECKING([whether $CC can leave the stack unaligned, which makes the agent smaller])
CFLAGS="$saved_cflags -mgeneral-regs-only -mpreferred-stack-boundary=3"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM()], [
	AC_MSG_RESULT([yes])
	AC_SUBST([UNALIGNED_CFLAGS], [-mpreferred-stack-boundary=3])], [
	AC_MSG_RESULT([no])])
CFLAGS=$saved_cflags

# Both programs. The oldest versions are those of RHEL 9. GLib then warns of newer functions, and not of those that it
# has deprecated since.
AC_DEFINE([GLIB_VERSION_MIN_REQUIRED], [GLIB_VERSION_2_68], [The oldest GLib that is supported.])
AC_DEFINE([GLIB_VERSION_MAX_ALLOWED], [GLIB_VERSION_2_68], [The newest GLib whose functions may be called.])
PKG_CHECK_MODULES([BASE], [glib-2.0 >= 2.68 jansson sqlite3 >= 3.34 libxxhash zlib])

# profd alone. It runs as root, so nothing here may speak to the network.
PKG_CHECK_MODULES([DAEMON], [libsystemd libseccomp libdw libelf libunwind-ptrace libunwind-generic inih liblzma libzstd])
AC_CHECK_LIB([iberty], [cplus_demangle], [DAEMON_LIBS="$DAEMON_LIBS -liberty"], [AC_MSG_ERROR([libiberty is missing])])

# profctl alone.
PKG_CHECK_MODULES([CLIENT], [libprotobuf-c libcurl libmicrohttpd capstone])
AC_PATH_PROG([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c is missing])])

AC_PATH_PROG([SCDOC], [scdoc])
AS_IF([test -z "$SCDOC"], [AC_MSG_ERROR([scdoc is missing])])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([cmocka is missing: make check needs it])])

AC_CONFIG_FILES([Makefile agent/sdk/profd.pc])
AC_OUTPUT
