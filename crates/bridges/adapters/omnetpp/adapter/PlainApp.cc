#include "PlainApp.h"

#include "Scheduler.h"

using namespace omnetpp;

namespace gridloom {

Define_Module(PlainApp);

void PlainApp::initialize() {
    overhead = par("overhead").intValue();
    if (overhead < 0)
        throw cRuntimeError("The overhead cannot be negative");
}

Endpoint::Finder PlainApp::finder() const {
    return [](cPacket* packet, const PassageVisitor& visit) {
        if (auto* datagram = dynamic_cast<Datagram*>(packet))
            visit(*datagram->passage, datagram->passage->message.bytes);
    };
}

void PlainApp::carry(std::shared_ptr<Passage> passage, Endpoint&) {
    const Message& message = passage->message;
    if (message.transport != Transport::Udp)
        throw cRuntimeError("PlainApp has no TCP; give the agents transport = \"udp\"");
    auto* datagram = new Datagram(passage, Scheduler::get().stations().ofNode(message.to).id);
    datagram->setByteLength(message.bytes + overhead);
    // A node without a queue of its own is wired straight to a channel, which may be busy.
    cChannel* channel = gate("out")->findTransmissionChannel();
    simtime_t wait = channel ? channel->getTransmissionFinishTime() - simTime() : 0;
    sendDelayed(datagram, std::max(wait, SIMTIME_ZERO), "out");
}

void PlainApp::handleMessage(cMessage* message) {
    std::unique_ptr<Datagram> datagram(check_and_cast<Datagram*>(message));
    Scheduler& scheduler = Scheduler::get();
    if (datagram->destination != scheduler.stations().of(this).id)
        return;
    if (datagram->hasBitError())
        return scheduler.blame(datagram.get(), "random_loss");
    datagram->passage->receive(datagram->passage->message.bytes);
}

}  // namespace gridloom
