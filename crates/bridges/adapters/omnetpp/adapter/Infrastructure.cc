#include "Infrastructure.h"

using namespace omnetpp;

namespace gridloom {

namespace {

bool hasRadio(cModule& module) {
    for (cModule::GateIterator it(&module); !it.end(); ++it)
        if ((*it)->getProperties()->getAsBool("directIn"))
            return true;
    return false;
}

}  // namespace

bool Infrastructure::Barrier::separates(Station a, Station b) const {
    bool hasA = a.node && nodes.count(*a.node), hasB = b.node && nodes.count(*b.node);
    return kind == Cut ? hasA && hasB : hasA != hasB;
}

bool Infrastructure::Barrier::stops(const cMessage& message, Station from, Station to) const {
    if (!separates(from, to))
        return false;
    // What had wholly left a node when it went down still arrives.
    simtime_t sent = message.getSendingTime();
    auto* packet = dynamic_cast<const cPacket*>(&message);
    simtime_t duration = packet ? packet->getDuration() : 0;
    bool hadLeft = sent < since && sent + duration <= since;
    return !(kind == Disconnect && from.node == *nodes.begin() && hadLeft);
}

Obstacle Infrastructure::Barrier::obstacle() const {
    return {kind == Disconnect ? std::optional(*nodes.begin()) : std::nullopt};
}

std::string Infrastructure::check(const Change& change) {
    if (change.kind != "cut" && change.kind != "degrade")
        return "";
    NodeIndex a = change.nodes.at(0), b = change.nodes.at(1);
    std::string pair = "`" + stations.name(a) + "` and `" + stations.name(b) + "`";
    if (change.kind == "cut") {
        bool byAir = hasRadio(stations.module(a)) && hasRadio(stations.module(b));
        return byAir || !wiresBetween(a, b).empty()
                   ? "" : "the NED network has no connection between " + pair;
    }
    if (change.attenuationDb != 0)
        return "on OMNeT++ a hop's rate, delay and loss can be degraded, but not its attenuation";
    return ratedChannelsBetween(a, b).empty()
               ? "the NED network has no DatarateChannel between " + pair : "";
}

void Infrastructure::begin(Id effect, const Change& change) {
    if (change.kind == "degrade") {
        auto channels = ratedChannelsBetween(change.nodes.at(0), change.nodes.at(1));
        degradations.push_back({effect, {change, channels}});
        return retune(channels);
    }
    static const std::map<std::string, Barrier::Kind> kinds{
        {"disconnect", Barrier::Disconnect},
        {"cut", Barrier::Cut},
        {"partition", Barrier::Partition},
    };
    auto kind = kinds.find(change.kind);
    if (kind == kinds.end())
        throw Error("unknown change " + change.kind);
    Barrier& barrier = barriers[effect];
    barrier = {kind->second, {change.nodes.begin(), change.nodes.end()}, simTime(), {}};
    for (NodeIndex node : barrier.nodes)
        barriersAt.at(node).push_back(&barrier);
    unplug(barrier);
    notify(barrier);
}

void Infrastructure::end(Id effect) {
    if (auto ended = barriers.extract(effect)) {
        const Barrier& barrier = ended.mapped();
        for (NodeIndex node : barrier.nodes) {
            auto& there = barriersAt[node];
            there.erase(std::find(there.begin(), there.end(), &barrier));
        }
        lift(barrier);
        return notify(barrier);
    }
    auto isIt = [effect](const auto& entry) { return entry.first == effect; };
    auto found = std::find_if(degradations.begin(), degradations.end(), isIt);
    if (found == degradations.end())
        throw Error("the end of a change that never began");
    std::vector<int> channels = std::move(found->second.channels);
    degradations.erase(found);
    retune(channels);
}

bool Infrastructure::isDown(NodeIndex node) const {
    auto disconnects = [](const Barrier* barrier) { return barrier->kind == Barrier::Disconnect; };
    return std::any_of(barriersAt[node].begin(), barriersAt[node].end(), disconnects);
}

// A barrier between two stations names at least one of them. A node that is down goes first.
template <class Test>
std::optional<Obstacle> Infrastructure::findAt(Station from, Station to, Test test) const {
    std::optional<Obstacle> found;
    for (auto node : {from.node, to.node}) {
        if (!node)
            continue;
        for (const Barrier* barrier : barriersAt[*node])
            if (!(found && found->downNode) && test(*barrier))
                found = barrier->obstacle();
    }
    return found;
}

std::optional<Obstacle> Infrastructure::between(Station from, Station to) const {
    return findAt(from, to, [&](const Barrier& barrier) { return barrier.separates(from, to); });
}

std::optional<Obstacle> Infrastructure::onWiresAt(cModule& module) {
    Station here = stations.of(&module);
    for (const Wire& wire : barriers.empty() ? std::vector<Wire>() : wiresAt(module))
        if (Station there = stations.of(wire.receiver); there.id != here.id)
            if (auto obstacle = between(here, there))
                return obstacle;
    return std::nullopt;
}

std::optional<Obstacle> Infrastructure::stops(const cMessage& arriving, Station from, Station to) {
    if (auto earlier = doomed.extract(arriving.getId()))
        return earlier.mapped();
    return findAt(from, to, [&](const Barrier& it) { return it.stops(arriving, from, to); });
}

std::vector<Wire> Infrastructure::wiresBetween(NodeIndex a, NodeIndex b) {
    std::vector<Wire> wires;
    for (Wire& wire : wiresAt(stations.module(a)))
        if (stations.of(wire.sender).node == b || stations.of(wire.receiver).node == b)
            wires.push_back(std::move(wire));
    return wires;
}

std::vector<int> Infrastructure::ratedChannelsBetween(NodeIndex a, NodeIndex b) {
    std::vector<int> ids;
    for (const Wire& wire : wiresBetween(a, b))
        for (cChannel* channel : wire.channels)
            if (dynamic_cast<cDatarateChannel*>(channel))
                ids.push_back(channel->getId());
    return ids;
}

std::vector<Wire> Infrastructure::wiresAcross(const Barrier& barrier) {
    std::vector<Wire> wires;
    for (NodeIndex node : barrier.nodes)
        for (Wire& wire : wiresAt(stations.module(node)))
            if (Station from = stations.of(wire.sender), to = stations.of(wire.receiver);
                from.id != to.id && barrier.separates(from, to))
                wires.push_back(std::move(wire));
    return wires;
}

void Infrastructure::notify(const Barrier& barrier) {
    std::set<int> senders;
    for (const Wire& wire : wiresAcross(barrier))
        senders.insert(stations.of(wire.sender).id);
    for (int station : senders)
        for (auto [it, end] = observers.equal_range(station); it != end; ++it)
            it->second();
}

// INET's interfaces take a disabled channel for a loss of carrier, so that they flush their queues
// and routing protocols react. Other modules seldom expect one, and keep their channels.
void Infrastructure::unplug(Barrier& barrier) {
    for (const Wire& wire : wiresAcross(barrier)) {
        if (!interfaceAround(wire.sender) && !interfaceAround(wire.receiver))
            continue;
        for (cChannel* channel : wire.channels) {
            bool isOurs = timesUnplugged.count(channel->getId());
            if (!channel->hasPar("disabled") || (channel->isDisabled() && !isOurs))
                continue;
            barrier.unplugged.push_back(channel->getId());
            if (timesUnplugged[channel->getId()]++ == 0)
                channel->par("disabled").setBoolValue(true);
        }
    }
}

void Infrastructure::lift(const Barrier& barrier) {
    cFutureEventSet* events = getSimulation()->getFES();
    for (int i = 0; i < events->getLength(); i++) {
        auto* message = dynamic_cast<cMessage*>(events->get(i));
        if (!message || !message->getSenderModule() || !message->getArrivalModule())
            continue;
        Station from = stations.of(message->getSenderModule());
        Station to = stations.of(message->getArrivalModule());
        if (from.id != to.id && barrier.stops(*message, from, to))
            doomed.emplace(message->getId(), barrier.obstacle());
    }
    for (int id : barrier.unplugged) {
        if (--timesUnplugged[id] > 0)
            continue;
        timesUnplugged.erase(id);
        if (cChannel* channel = getSimulation()->getChannel(id))
            channel->par("disabled").setBoolValue(false);
    }
}

// The lowest rate holds, delays add up, and losses are independent.
void Infrastructure::retune(const std::vector<int>& channels) {
    for (int id : channels) {
        auto* channel = dynamic_cast<cDatarateChannel*>(getSimulation()->getChannel(id));
        if (!channel)
            continue;
        ChannelValues present{channel->getDatarate(), channel->getDelay().dbl(),
                              channel->getPacketErrorRate()};
        ChannelValues values = undegraded.emplace(id, present).first->second;
        std::optional<double> rateBps;
        bool isDegraded = false;
        for (const auto& [effect, degradation] : degradations) {
            if (!std::count(degradation.channels.begin(), degradation.channels.end(), id))
                continue;
            const Change& change = degradation.change;
            if (change.rateBps > 0)
                rateBps = std::min(rateBps.value_or(change.rateBps), change.rateBps);
            values.delay += change.delay / 1e9;
            values.loss += (1 - values.loss) * change.loss;
            isDegraded = true;
        }
        if (!isDegraded)
            undegraded.erase(id);
        channel->setDatarate(rateBps.value_or(values.rateBps));
        channel->setDelay(values.delay);
        channel->setPacketErrorRate(values.loss);
    }
}

}  // namespace gridloom
