# One make for the whole tree; each folder lists its own files in its module.am.
# The build tree has the installed shape (bin/, lib/openpop/), so it runs in place.

AM_CPPFLAGS = -D_GNU_SOURCE -include config/config.h -iquote $(srcdir)/libopenpop -I$(srcdir)/include \
	-iquote $(srcdir) -iquote $(srcdir)/testsuite $(HWLOC_CFLAGS) $(SODIUM_CFLAGS) $(CMOCKA_CFLAGS)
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

# The runtime without abi/. The command and the unit tests link it too.
noinst_LIBRARIES = libcore.a
libcore_a_SOURCES =
NODE_FILES =
CORE_LIBS = libcore.a -ldl

lib_openpop_libgomp_openpop_so_1_SOURCES =
lib_openpop_libgomp_openpop_so_1_LDFLAGS = $(SHARED_LDFLAGS) -Wl,-soname,libgomp.so.1 \
	-Wl,--version-script,$(srcdir)/libopenpop/runtime/abi/exports.map
lib_openpop_libgomp_openpop_so_1_LDADD = $(CORE_LIBS)
EXTRA_lib_openpop_libgomp_openpop_so_1_DEPENDENCIES = libcore.a libopenpop/runtime/abi/exports.map
EXTRA_DIST += libopenpop/runtime/abi/exports.map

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

include libopenpop/common/arch/module.am
include libopenpop/common/base/module.am
include libopenpop/common/freestanding/module.am
include libopenpop/common/job/module.am
include libopenpop/common/model/module.am
include libopenpop/common/spin/module.am
include libopenpop/common/trace/module.am
include libopenpop/node/coherence/module.am
include libopenpop/node/collective/module.am
include libopenpop/node/entry/module.am
include libopenpop/node/linux/module.am
include libopenpop/node/module.am
include libopenpop/node/process/module.am
include libopenpop/node/space/module.am
include libopenpop/node/syscall/module.am
include libopenpop/node/thread/module.am
include libopenpop/node/trace/module.am
include libopenpop/node/transport/module.am
include libopenpop/runtime/abi/gomp/module.am
include libopenpop/runtime/abi/kmp/module.am
include libopenpop/runtime/abi/module.am
include libopenpop/runtime/abi/omp/module.am
include libopenpop/runtime/events/module.am
include libopenpop/runtime/heap/module.am
include libopenpop/runtime/loop/module.am
include libopenpop/runtime/observe/module.am
include libopenpop/runtime/policy/module.am
include libopenpop/runtime/settings/module.am
include libopenpop/runtime/sync/module.am
include libopenpop/runtime/task/module.am
include libopenpop/runtime/team/module.am
include libopenpop/runtime/topo/module.am
include include/module.am
include config/module.am
include tools/command/module.am
include tools/main/module.am
include tools/mesh/module.am
include tools/calibrate/module.am
include tools/doctor/module.am
include tools/fabric/module.am
include tools/launch/module.am
include tools/predict/module.am
include tools/report/module.am
include tools/topology/module.am
include tools/trace/module.am
include benchmarks/module.am
include benchmarks/kernels/module.am
include benchmarks/scale/module.am
include testsuite/support/module.am
include testsuite/benchmarks/module.am
include testsuite/common/model/module.am
include testsuite/common/spin/module.am
include testsuite/common/trace/module.am
include testsuite/full/module.am
include testsuite/fuzz/module.am
include testsuite/node/coherence/module.am
include testsuite/node/collective/module.am
include testsuite/node/linux/module.am
include testsuite/node/process/module.am
include testsuite/node/syscall/module.am
include testsuite/node/transport/module.am
include testsuite/runtime/abi/module.am
include testsuite/runtime/observe/module.am
include testsuite/runtime/heap/module.am
include testsuite/runtime/loop/module.am
include testsuite/runtime/policy/module.am
include testsuite/runtime/settings/module.am
include testsuite/runtime/sync/module.am
include testsuite/runtime/task/module.am
include testsuite/runtime/team/module.am
include testsuite/runtime/topo/module.am
include testsuite/tools/calibrate/module.am
include testsuite/tools/command/module.am
include testsuite/tools/doctor/module.am
include testsuite/tools/launch/module.am
include testsuite/tools/mesh/module.am
include testsuite/tools/predict/module.am
include testsuite/tools/report/module.am
include testsuite/tools/topology/module.am
include testsuite/tools/trace/module.am
