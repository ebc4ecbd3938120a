#include "InetPackets.h"

#include <inet/common/Simsignals.h>
#include <inet/common/Simsignals_m.h>
#include <inet/common/packet/chunk/ByteCountChunk.h>
#include <inet/networklayer/contract/INetworkProtocol.h>
#include <inet/transportlayer/tcp_common/TcpHeader.h>

#include "Scheduler.h"

using namespace omnetpp;

namespace gridloom {

namespace {

class PassageTag : public inet::TagBase {
public:
    PassageTag* dup() const override { return new PassageTag(*this); }

    std::shared_ptr<Passage> passage;
    // The TCP sequence number after the last of its bytes that has been sent.
    mutable std::optional<std::uint32_t> sentUpTo;
};

template <class Visit>
void forEachTag(const inet::Packet& packet, Visit visit) {
    if (packet.getDataLength() == inet::b(0))
        return;
    packet.peekData(inet::Chunk::PF_ALLOW_INCOMPLETE | inet::Chunk::PF_ALLOW_INCORRECT |
                    inet::Chunk::PF_ALLOW_IMPROPERLY_REPRESENTED)
        ->mapAllTags<PassageTag>(inet::b(0), inet::b(-1), visit);
}

// Null for a copy that was never meant to get through.
const char* causeOf(inet::PacketDropReason reason) {
    switch (reason) {
    case inet::NOT_ADDRESSED_TO_US:
    case inet::DUPLICATE_DETECTED:
        return nullptr;
    case inet::ADDRESS_RESOLUTION_FAILED:
    case inet::FORWARDING_DISABLED:
    case inet::NO_INTERFACE_FOUND:
    case inet::NO_ROUTE_FOUND:
        return "no_route";
    case inet::HOP_LIMIT_REACHED:
        return "hop_limit";
    case inet::INCORRECTLY_RECEIVED:
        return "random_loss";
    case inet::INTERFACE_DOWN:
    case inet::NO_CARRIER:
        return "link_down";
    case inet::QUEUE_OVERFLOW:
    case inet::CONGESTION:
        return "queue_full";
    case inet::RETRY_LIMIT_REACHED:
        return "retry_limit";
    case inet::LIFETIME_EXPIRED:
        return "queue_expired";
    default:
        return "discarded";
    }
}

// INET tells the symptom. Where one of the scenario's changes explains it, that is the cause.
Blame explain(const Passage& passage, const std::string& cause, cModule* dropper) {
    Scheduler& scheduler = Scheduler::get();
    Infrastructure& infrastructure = scheduler.infrastructure();
    NodeIndex place = passage.placeOf(dropper);
    std::optional<Obstacle> obstacle;
    if (cModule* interface = interfaceAround(dropper); interface && cause == "link_down")
        obstacle = infrastructure.onWiresAt(*interface);
    // IP has no route through an interface without a carrier.
    if (cause == "no_route")
        obstacle = infrastructure.onWiresAt(
            *getSimulation()->getModule(scheduler.stations().of(dropper).id));
    if (cause == "no_route" && !obstacle && infrastructure.isDown(passage.message.to))
        obstacle = Obstacle{passage.message.to};
    if (const auto& earlier = passage.latestBlame(); earlier && cause == "retry_limit")
        if (earlier->cause == "node_down" || earlier->cause == "link_down")
            return *earlier;
    return obstacle ? obstacle->blame(place) : Blame{cause, place};
}

void noteDrop(cModule* dropper, cPacket* packet, const inet::PacketDropDetails* details) {
    const char* cause = details ? causeOf(details->getReason()) : "discarded";
    if (!cause)
        return;
    Scheduler::get().forEachPassage(packet, [&](Passage& passage, std::uint32_t bytes) {
        passage.blame(explain(passage, cause, dropper), bytes);
    });
}

// `segment` is on its way from a transport protocol to IP.
void noteSegment(const inet::Packet& segment) {
    auto header = inet::dynamicPtrCast<const inet::tcp::TcpHeader>(segment.peekAtFront());
    if (!header)
        return;
    forEachTag(segment, [&](inet::b offset, inet::b length, const auto& tag) {
        std::uint32_t begin =
            header->getSequenceNo() + inet::B(offset - header->getChunkLength()).get();
        if (tag->sentUpTo && inet::tcp::seqLess(begin, *tag->sentUpTo))
            tag->passage->retransmissions++;
        std::uint32_t end = begin + inet::B(length).get();
        tag->sentUpTo = inet::tcp::seqMax(end, tag->sentUpTo.value_or(end));
    });
}

class Watcher : public cListener {
public:
    void receiveSignal(cComponent* source, simsignal_t signal, cObject* object,
                       cObject* details) override {
        auto* packet = dynamic_cast<cPacket*>(object);
        if (!packet || !source->isModule() || !Scheduler::isRunning())
            return;
        if (signal == inet::packetDroppedSignal)
            noteDrop(static_cast<cModule*>(source), packet,
                     dynamic_cast<inet::PacketDropDetails*>(details));
        else if (dynamic_cast<inet::INetworkProtocol*>(source))
            noteSegment(*check_and_cast<inet::Packet*>(packet));
    }
};

}  // namespace

inet::Packet* makeInetPacket(const std::shared_ptr<Passage>& passage) {
    auto bytes = inet::makeShared<inet::ByteCountChunk>(inet::B(passage->message.bytes));
    bytes->addTag<PassageTag>()->passage = passage;
    return new inet::Packet("gridloom", bytes);
}

void findInInetPacket(cPacket* packet, const PassageVisitor& visit) {
    if (auto* inetPacket = dynamic_cast<inet::Packet*>(packet))
        forEachTag(*inetPacket, [&](inet::b, inet::b length, const auto& tag) {
            visit(*tag->passage, std::uint32_t(length.get() / 8));
        });
}

void watchInetPackets() {
    static Watcher watcher;
    cModule* network = getSimulation()->getSystemModule();
    for (simsignal_t signal : {inet::packetDroppedSignal, inet::packetReceivedFromUpperSignal})
        if (!network->isSubscribed(signal, &watcher))
            network->subscribe(signal, &watcher);
}

}  // namespace gridloom
