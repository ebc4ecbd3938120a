# Builds libgridloom with the compiler and flags of the OMNeT++ on PATH: make -f adapter.mk
# With INET=yes it also holds InetApp, for the INET that $INET_ROOT names.

MODE = release
include $(shell opp_configfilepath)

SOURCES = $(filter-out $(if $(INET),,Inet%),$(wildcard *.cc))

# The symbols of OMNeT++ and INET are found when the simulation loads the library.
libgridloom$(SHARED_LIB_SUFFIX): $(SOURCES:.cc=.o)
	$(SHLIB_LD) $^ -o $@

Inet%.o: INET_FLAGS = -DINET_IMPORT -isystem "$$INET_ROOT/src"

%.o: %.cc $(wildcard *.h)
	$(CXX) -c $(CXXFLAGS) $(CFLAGS) -isystem $(OMNETPP_INCL_DIR) $(INET_FLAGS) $< -o $@
