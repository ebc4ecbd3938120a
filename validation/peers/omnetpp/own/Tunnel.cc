// A user's own module, which gridloom's adapter knows nothing of.

#include <omnetpp.h>

#include <memory>

using namespace omnetpp;

class Tunnel : public cSimpleModule {
protected:
    void initialize() override {
        if (par("stopAt").doubleValue() >= 0)
            scheduleAt(par("stopAt"), new cMessage("stop"));
    }

    void handleMessage(cMessage* message) override {
        if (message->isSelfMessage())
            endSimulation();
        std::unique_ptr<cPacket> packet(check_and_cast<cPacket*>(message));
        if (packet->getByteLength() == 666)
            throw cRuntimeError("The tunnel has collapsed");
        if (!packet->getEncapsulatedPacket()) {
            auto* wrapper = new cPacket("wrapper", 0, 28 * 8);
            wrapper->encapsulate(packet.release());
            send(wrapper, "out");
        } else if (packet->getByteLength() < 1000) {
            send(packet->decapsulate(), "out");
        }
    }
};

Define_Module(Tunnel);
