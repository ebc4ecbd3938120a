// OMNeT++'s own managers write a file even when all recording is turned off.

#include <omnetpp.h>

using namespace omnetpp;

namespace gridloom {

class NoScalars : public cIOutputScalarManager {
public:
    void startRun() override {}
    void endRun() override {}
    bool recordScalar(cComponent*, const char*, double, opp_string_map*) override { return false; }
    bool recordStatistic(cComponent*, const char*, cStatistic*, opp_string_map*) override {
        return false;
    }
    bool recordParameter(cPar*) override { return false; }
    bool recordComponentType(cComponent*) override { return false; }
    const char* getFileName() const override { return nullptr; }
    void flush() override {}
};

Register_Class(NoScalars);

}  // namespace gridloom
