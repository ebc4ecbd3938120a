#include "Passage.h"

#include "Scheduler.h"

using namespace omnetpp;

namespace gridloom {

Register_PerRunConfigOptionU(CFGID_FRAGMENT_TIMEOUT, "gridloom-fragment-timeout", "s", "1s",
                             "How long after the drop of a fragment its datagram counts as lost.");

Passage::~Passage() {
    if (settled || message.transport != Transport::Udp || !Scheduler::isRunning())
        return;
    const cModule* deleter = getSimulation()->getContextModule();
    lose(blamed.value_or(Blame{"discarded", placeOf(deleter)}));
}

void Passage::receive(std::uint32_t bytes) {
    if (abandoned)
        throw cRuntimeError("A datagram that had lost a fragment has arrived after all; "
                            "raise gridloom-fragment-timeout");
    received += bytes;
    if (settled || received < message.bytes)
        return;
    settled = true;
    Scheduler& scheduler = Scheduler::get();
    // Every radio in range gets a frame, so crossings by air show neither which way it took nor
    // how often it was sent.
    if (wasOnAir)
        return scheduler.session().delivered(Scheduler::now(), message.id);
    unsigned hops = visitTo(scheduler.stations().ofNode(message.to)).hops;
    scheduler.session().delivered(Scheduler::now(), message.id, hops, retransmissions);
}

void Passage::blame(const Blame& blame, std::uint32_t bytes) {
    blamed = blame;
    if (message.transport != Transport::Udp || bytes >= message.bytes || awaitsFragments)
        return;
    // The other fragments may lie in the receiver's reassembly buffer for ever.
    awaitsFragments = true;
    simtime_t timeout = getEnvir()->getConfig()->getAsDouble(CFGID_FRAGMENT_TIMEOUT);
    Scheduler::get().schedule(simTime() + timeout, [self = weak_from_this()] {
        if (auto passage = self.lock())
            passage->abandonFragments();
    });
}

void Passage::abandonFragments() {
    abandoned = !settled;
    lose(*blamed);
}

void Passage::lose(const Blame& blame) {
    if (!std::exchange(settled, true))
        Scheduler::get().session().lost(Scheduler::now(), message.id, blame.cause, blame.place);
}

void Passage::fail(const Blame& blame) {
    if (!std::exchange(settled, true))
        Scheduler::get().session().failed(Scheduler::now(), message.id, blame.cause, blame.place);
}

NodeIndex Passage::placeOf(const cModule* module) const {
    return module ? visitTo(Scheduler::get().stations().of(module)).lastNode : message.from;
}

void Passage::cross(Station from, Station to, bool byAir) {
    wasOnAir |= byAir;
    if (to.node == message.from || (byAir && to.node))
        return;
    Visit before = visitTo(from);
    Visit visit{to.id, before.hops + 1, to.node.value_or(before.lastNode)};
    for (Visit& earlier : visits) {
        if (earlier.station == to.id) {
            earlier = visit;
            return;
        }
    }
    visits.push_back(visit);
}

Passage::Visit Passage::visitTo(Station station) const {
    for (const Visit& visit : visits)
        if (visit.station == station.id)
            return visit;
    return {station.id, 0, station.node.value_or(message.from)};
}

}  // namespace gridloom
