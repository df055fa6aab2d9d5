AC_PREREQ([2.69])
AC_INIT([libopenpop], [0.1.0])
AC_CONFIG_SRCDIR([libopenpop/common/job/job.h])
AC_CONFIG_AUX_DIR([config/aux])
AC_CONFIG_HEADERS([config/config.h])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AC_PROG_FC
AM_PROG_AS
AM_PROG_AR
AC_SUBST([ARFLAGS], [cr])
AC_PROG_RANLIB
AC_PROG_LN_S

dnl The runtime loads hwloc on demand.
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.4 hwloc < 3])
PKG_CHECK_MODULES([SODIUM], [libsodium])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])
dnl These two are loaded on demand, and need no header. Only a test links PAPI.
AC_ARG_WITH([papi], [AS_HELP_STRING([--without-papi], [never use hardware counters])], [], [with_papi=yes])
AS_IF([test "$with_papi" = no], [loads=0], [loads=1 with_papi=yes])
AC_DEFINE_UNQUOTED([OPENPOP_PAPI], [$loads], [1 if PAPI may be loaded.])
AS_IF([test "$with_papi" != no], [PKG_CHECK_MODULES([PAPI], [papi], [have_papi=yes], [have_papi=no])])
AC_ARG_WITH([pmix], [AS_HELP_STRING([--without-pmix], [never use PMIx, which mpirun needs])], [], [with_pmix=yes])
AS_IF([test "$with_pmix" = no], [loads=0], [loads=1 with_pmix=yes])
AC_DEFINE_UNQUOTED([OPENPOP_PMIX], [$loads], [1 if PMIx may be loaded.])
AM_CONDITIONAL([HAVE_PAPI], [test "$have_papi" = yes])
AM_CONDITIONAL([HAVE_FORTRAN], [test -n "$FC"])

dnl Only the program behind `openpop report` links it.
AC_ARG_WITH([libdw], [AS_HELP_STRING([--without-libdw], [build without openpop report])])
have_libdw=no
AS_IF([test "$with_libdw" != no],
      [PKG_CHECK_MODULES([LIBDW], [libdw >= 0.171 libelf], [have_libdw=yes],
                         [AS_IF([test "$with_libdw" = yes], [AC_MSG_ERROR([--with-libdw needs libdw-dev])])])])
AS_IF([test "$have_libdw" = yes], [AC_DEFINE([OPENPOP_LIBDW], [1], [openpop report is built.])])
AM_CONDITIONAL([HAVE_LIBDW], [test "$have_libdw" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNINGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_ARG_ENABLE([assertions], [AS_HELP_STRING([--enable-assertions], [check internal invariants])])
AS_IF([test "$enable_assertions" = yes],
      [AC_DEFINE([OPENPOP_ASSERTIONS], [1], [Check internal invariants.])])

AC_ARG_ENABLE([cluster], [AS_HELP_STRING([--disable-cluster], [build for one machine only])], [],
              [AS_CASE([$host_cpu], [x86_64], [enable_cluster=yes], [enable_cluster=no])])
AS_IF([test "$enable_cluster" = yes],
      [AC_DEFINE([OPENPOP_CLUSTER], [1], [Jobs can span nodes.])])
AM_CONDITIONAL([CLUSTER], [test "$enable_cluster" = yes])

dnl Only the headers: the libraries are loaded on demand.
AC_ARG_WITH([rdma], [AS_HELP_STRING([--without-rdma], [never use RDMA, even if rdma-core's headers are found])])
have_rdma=no
AS_IF([test "$with_rdma" != no && test "$enable_cluster" = yes],
      [AC_CHECK_HEADER([rdma/rdma_cma.h], [have_rdma=yes], [], [#include <infiniband/verbs.h>])])
AS_IF([test "$have_rdma" = yes], [AC_DEFINE([OPENPOP_RDMA], [1], [Jobs can use RDMA.])],
      [test "$with_rdma" = yes],
      [AC_MSG_ERROR([--with-rdma needs jobs of several nodes, and the headers of librdmacm and libibverbs])])
AM_CONDITIONAL([HAVE_RDMA], [test "$have_rdma" = yes])

dnl TLS descriptors are nearly as fast as static TLS, and cannot fail in a late dlopen.
saved_CFLAGS=$CFLAGS
CFLAGS="$CFLAGS -mtls-dialect=gnu2"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([])], [TLS_CFLAGS=-mtls-dialect=gnu2])
CFLAGS=$saved_CFLAGS
AC_SUBST([TLS_CFLAGS])

dnl For every shared library of ours. None can be unloaded: threads may be running its code.
AC_SUBST([SHARED_LDFLAGS], ['-shared -Wl,-z,now -Wl,-z,relro -Wl,-z,nodelete -Wl,--no-undefined'])

AM_CONDITIONAL([CROSS], [test "$cross_compiling" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

dnl summarise LABEL VALUE IF_YES OTHERWISE
summarise() {
    AS_IF([test "$2" = yes], [outcome="yes$3"], [outcome="no$4"])
    printf '  %-20s %s\n' "$1" "$outcome" >&AS_MESSAGE_FD
}
AS_IF([test "$cross_compiling" = no || test -d "$srcdir/tools/pages"], [have_pages=yes])
printf '\n%s will be installed in %s, with:\n' "$PACKAGE_STRING" "$prefix" >&AS_MESSAGE_FD
summarise "Several nodes" "$enable_cluster" "" " (needs x86-64, and no --disable-cluster)"
summarise "RDMA" "$have_rdma" ", where librdmacm and libibverbs are found at run time" " (--with-rdma; needs librdmacm-dev)"
summarise "PMIx" "$with_pmix" ", where libpmix is found at run time" " (--with-pmix; mpirun needs it)"
summarise "Hardware counters" "$with_papi" ", where PAPI is found at run time" " (--with-papi)"
summarise "openpop report" "$have_libdw" "" " (--with-libdw; needs libdw-dev)"
summarise "Manual pages" "$have_pages" "" " (a cross build takes them from a release archive)"
summarise "Unit tests" "$have_cmocka" "" " (needs libcmocka-dev)"
summarise "Fortran tests" "${FC:+yes}" "" " (needs gfortran)"
