# One make for the whole tree; each folder lists its own files in its module.am.
# The build tree has the installed shape (bin/, lib/openpop/), so it runs in place.

AM_CPPFLAGS = -D_GNU_SOURCE -include config/config.h -iquote $(srcdir)/libopenpop -I$(srcdir)/include \
	-iquote $(srcdir)/testsuite $(HWLOC_CFLAGS) $(SODIUM_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -fPIC -fvisibility=hidden $(TLS_CFLAGS) $(WARNINGS)

# A private folder, so that ldconfig never offers our libgomp.so.1 to the whole system.
runtimedir = $(libdir)/openpop
RUNTIME = lib/openpop/libgomp-openpop.so.1
RUNTIME_LINKS = lib/openpop/libopenpop.so lib/openpop/libgomp.so.1 lib/openpop/libgomp.so

bin_PROGRAMS =
runtime_PROGRAMS = $(RUNTIME)
noinst_PROGRAMS =
check_PROGRAMS =
include_HEADERS =
TESTS =
EXTRA_DIST = .clang-format bootstrap docs
CLEANFILES = $(RUNTIME_LINKS)
# Or a new file, whose dependencies are not yet known, could be compiled with the old one.
BUILT_SOURCES = config/config.h

# Everything below abi/ and outside the cluster library. The command and the unit tests link it too.
noinst_LIBRARIES = libcore.a
libcore_a_SOURCES =
CORE_LIBS = libcore.a -ldl

lib_openpop_libgomp_openpop_so_1_SOURCES =
lib_openpop_libgomp_openpop_so_1_LDFLAGS = $(SHARED_LDFLAGS) -Wl,-soname,libgomp.so.1 \
	-Wl,--version-script,$(srcdir)/libopenpop/abi/exports.map
lib_openpop_libgomp_openpop_so_1_LDADD = $(CORE_LIBS)
EXTRA_lib_openpop_libgomp_openpop_so_1_DEPENDENCIES = libcore.a libopenpop/abi/exports.map
EXTRA_DIST += libopenpop/abi/exports.map

all-local: $(RUNTIME_LINKS)

$(RUNTIME_LINKS): $(RUNTIME)
	$(AM_V_GEN)ln -sf libgomp-openpop.so.1 $@

install-data-hook:
	for link in $(RUNTIME_LINKS); do \
	  ln -sf libgomp-openpop.so.1 "$(DESTDIR)$(runtimedir)/$${link##*/}" || exit; done

uninstall-hook:
	for link in $(RUNTIME_LINKS); do rm -f "$(DESTDIR)$(runtimedir)/$${link##*/}"; done

install-docs:
	$(MKDIR_P) "$(DESTDIR)$(docdir)" && $(INSTALL_DATA) $(srcdir)/docs/*.* "$(DESTDIR)$(docdir)"

uninstall-docs:
	for page in $(srcdir)/docs/*.*; do rm -f "$(DESTDIR)$(docdir)/$${page##*/}"; done

install-data-local: install-docs
uninstall-local: uninstall-docs
.PHONY: install-docs uninstall-docs

# distcheck installs with an unusual libdir, in which the command must still find its libraries.
AM_DISTCHECK_CONFIGURE_FLAGS = --libdir='$${prefix}/lib/elsewhere'
installcheck-local:
	LD_PRELOAD= '$(bindir)/openpop' run printenv LD_PRELOAD | grep -F "$$(realpath '$(runtimedir)')/libopenpop.so:"

include libopenpop/os/module.am
include libopenpop/base/module.am
include libopenpop/settings/module.am
include libopenpop/sync/module.am
include libopenpop/topo/module.am
include libopenpop/trace/module.am
include libopenpop/net/module.am
include libopenpop/dsm/module.am
include libopenpop/heap/module.am
include libopenpop/sched/module.am
include libopenpop/task/module.am
include libopenpop/team/module.am
include libopenpop/work/module.am
include libopenpop/cluster/module.am
include libopenpop/abi/module.am
include libopenpop/abi/gomp/module.am
include libopenpop/abi/kmp/module.am
include libopenpop/abi/omp/module.am
include include/module.am
include config/module.am
include tools/module.am
include tools/report/module.am
include benchmarks/module.am
include benchmarks/kernels/module.am
include benchmarks/scale/module.am
include testsuite/support/module.am
include testsuite/os/module.am
include testsuite/base/module.am
include testsuite/settings/module.am
include testsuite/sync/module.am
include testsuite/topo/module.am
include testsuite/trace/module.am
include testsuite/report/module.am
include testsuite/net/module.am
include testsuite/dsm/module.am
include testsuite/heap/module.am
include testsuite/sched/module.am
include testsuite/task/module.am
include testsuite/team/module.am
include testsuite/work/module.am
include testsuite/cluster/module.am
include testsuite/cluster/system/module.am
include testsuite/abi/module.am
include testsuite/tools/module.am
include testsuite/benchmarks/module.am
include testsuite/fuzz/module.am
include testsuite/full/module.am
