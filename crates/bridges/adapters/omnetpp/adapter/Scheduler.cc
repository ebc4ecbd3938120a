#include "Scheduler.h"

#include <limits>

using namespace omnetpp;

namespace gridloom {

Register_Class(Scheduler);

namespace {

// An event that belongs to no module.
class Action : public cEvent {
public:
    Action(simtime_t at, std::function<void()> action)
        : cEvent("gridloom"), action(std::move(action)) {
        setArrivalTime(at);
        setSchedulingPriority(std::numeric_limits<short>::min());
    }

    Action* dup() const override { return new Action(*this); }
    cObject* getTargetObject() const override { return nullptr; }

    void execute() override {
        std::unique_ptr<Action> self(this);
        action();
    }

private:
    std::function<void()> action;
};

std::int64_t ticksPerNanosecond() { return SimTime::getScale() / 1'000'000'000; }

void checkClock(Nanoseconds duration) {
    if (ticksPerNanosecond() == 0)
        throw Error("`simtime-resolution` is coarser than gridloom's nanoseconds; "
                    "set it to ns or ps");
    if (duration >= SimTime::getMaxTime().raw() / ticksPerNanosecond())
        throw Error("OMNeT++'s clock ends at " + SimTime::getMaxTime().str() +
                    " s, before the scenario does; set `simtime-resolution` to ns");
}

// Does what `seed-set` does, which is read before the seed is known.
void seedGenerators(std::uint64_t seed) {
    cEnvir* envir = getEnvir();
    int count = envir->getNumRNGs();
    for (int i = 0; i < count; i++) {
        int seedSet = int(seed % (std::numeric_limits<int>::max() / count));
        envir->getRNG(i)->initialize(seedSet, i, count, 0, 0, envir->getConfig());
    }
}

}  // namespace

Scheduler::~Scheduler() { running = nullptr; }

Scheduler& Scheduler::get() {
    if (running)
        return *running;
    auto* scheduler = dynamic_cast<Scheduler*>(omnetpp::getSimulation()->getScheduler());
    if (!scheduler)
        throw cRuntimeError("gridloom's modules need scheduler-class = \"gridloom::Scheduler\"; "
                            "start this simulation with `gridloom run`");
    return *scheduler;
}

Nanoseconds Scheduler::toNanoseconds(simtime_t time) {
    std::int64_t ticks = ticksPerNanosecond();
    return time.raw() / ticks + (time.raw() % ticks != 0);
}

void Scheduler::lifecycleEvent(SimulationLifecycleEventType type, cObject* details) {
    cScheduler::lifecycleEvent(type, details);
    switch (type) {
    case LF_PRE_NETWORK_SETUP:
        return reportingErrors([this] { greet(); });
    case LF_POST_NETWORK_SETUP:
        return reportingErrors([this] { bindNodes(); });
    case LF_POST_NETWORK_INITIALIZE:
        running = this;
        return;
    case LF_ON_SIMULATION_ERROR:
        // Listeners are not told which. OMNeT++ prints it and exits, and gridloom shows that.
        running = nullptr;
        return;
    case LF_PRE_NETWORK_FINISH:
        if (std::exchange(running, nullptr))
            session().error("the simulation stopped by itself at " + simTime().ustr() +
                            ", through a time limit, a signal or endSimulation()");
        return;
    default:
        return;
    }
}

// Before the network is set up, since its parameters may be random.
void Scheduler::greet() {
    if (liveSession)
        throw Error("gridloom takes one run at a time; choose it with -r");
    liveSession = std::make_unique<Session>(Channel::fromEnvironment());
    std::vector<std::string> features{"priorities", "losses",    "checks",  "disconnect",
                                      "cut",        "partition", "degrade", "wipe"};
    features.insert(features.end(), Endpoint::transports().begin(), Endpoint::transports().end());
    std::string version =
        std::to_string(OMNETPP_VERSION >> 8) + "." + std::to_string(OMNETPP_VERSION & 0xFF);
    Setup setup = session().greet("OMNeT++", version, features);
    if (!setup.others.empty())
        throw Error("unknown record " + setup.others[0].verb);
    if (!setup.options.empty())
        throw Error("unknown option " + setup.options.begin()->first);
    checkClock(setup.duration);
    seedGenerators(setup.seed);
    nodes = std::move(setup.nodes);
}

void Scheduler::bindNodes() {
    liveStations.emplace(nodes);
    liveInfrastructure.emplace(stations());
    for (NodeIndex node = 0; node < stations().size(); node++)
        if (Endpoint* endpoint = stations().endpoint(node))
            if (!std::count(finders.begin(), finders.end(), endpoint->finder()))
                finders.push_back(endpoint->finder());
    session().checkChange = [this](const Change& change) { return infrastructure().check(change); };
    session().checkRoute = [this](NodeIndex from, NodeIndex to) {
        std::string why = whyNoEndpoint(from);
        return why.empty() ? whyNoEndpoint(to) : why;
    };
}

void Scheduler::reportingErrors(const std::function<void()>& step) {
    try {
        step();
    } catch (const Error& error) {
        if (!liveSession)
            throw;
        // Thrown further, the reason would be printed too, and the user would see it twice.
        session().error(error.what());
        std::_Exit(EXIT_FAILURE);
    }
}

std::string Scheduler::whyNoEndpoint(NodeIndex node) const {
    if (liveStations->endpoint(node))
        return "";
    return "the module " + liveStations->module(node).getFullPath() +
           " has no gridloom application; give it a gridloom.PlainApp or a gridloom.InetApp";
}

cEvent* Scheduler::takeNextEvent() {
    for (Nanoseconds next; !session().mayRun(next = nextEventTime());)
        reportingErrors([&] { awaitGrant(next); });
    return screen(sim->getFES()->removeFirst());
}

Nanoseconds Scheduler::nextEventTime() {
    cFutureEventSet* events = sim->getFES();
    while (cEvent* event = events->peekFirst()) {
        if (!event->isStale())
            return toNanoseconds(event->getArrivalTime());
        delete events->removeFirst();
    }
    return NEVER;
}

void Scheduler::awaitGrant(Nanoseconds next) {
    Grant grant = session().synchronise(next, sim->getEventNumber());
    simtime_t now = SimTime::fromRaw(grant.now * ticksPerNanosecond());
    if (grant.finished) {
        running = nullptr;
        // So that the model's own statistics cover the whole run.
        sim->setSimTime(std::max(now, simTime()));
        throw cTerminationException("gridloom has finished");
    }
    // One event for each, so that the count of events does not depend on how they were batched.
    for (Request& request : grant.requests) {
        schedule(now, [this, request = std::move(request)] {
            reportingErrors([&] { carryOut(request); });
        });
    }
}

void Scheduler::schedule(simtime_t at, std::function<void()> action) {
    sim->insertEvent(new Action(at, std::move(action)));
}

void Scheduler::carryOut(const Request& request) {
    switch (request.kind) {
    case Request::Send:
        return send(request.messages.at(0));
    case Request::Begin:
        return infrastructure().begin(request.effect, request.change);
    case Request::End:
        return infrastructure().end(request.effect);
    case Request::Wipe:
        if (Endpoint* endpoint = stations().endpoint(request.node)) {
            cContextSwitcher context(dynamic_cast<cModule*>(endpoint));
            endpoint->wipe();
        }
        return;
    case Request::Broadcast:
        throw Error("the OMNeT++ adapter takes no broadcasts");
    }
}

void Scheduler::send(const Message& message) {
    if (std::string why = session().checkRoute(message.from, message.to); !why.empty())
        throw Error(why);
    auto passage = std::make_shared<Passage>(message);
    // TCP holds on to a message until the node is back.
    if (message.transport == Transport::Udp && infrastructure().isDown(message.from))
        return passage->lose({"node_down", message.from});
    Endpoint* sender = stations().endpoint(message.from);
    cContextSwitcher context(dynamic_cast<cModule*>(sender));
    sender->carry(std::move(passage), *stations().endpoint(message.to));
}

// Follows a message from one station to the next, or stops it at an obstacle.
cEvent* Scheduler::screen(cEvent* event) {
    auto* message = event->isMessage() ? static_cast<cMessage*>(event) : nullptr;
    if (!message || message->isSelfMessage() || !message->getSenderModule())
        return event;
    cModule* sender = message->getSenderModule();
    Station from = stations().of(sender), to = stations().of(message->getArrivalModule());
    if (from.id == to.id)
        return event;
    bool byAir = !message->getSenderGate();
    auto* packet = message->isPacket() ? static_cast<cPacket*>(message) : nullptr;
    if (byAir && !packet)
        return event;  // no frame, but the model's own bookkeeping

    auto obstacle = infrastructure().stops(*message, from, to);
    if (!obstacle) {
        forEachPassage(packet, [&](Passage& passage, auto) { passage.cross(from, to, byAir); });
        return event;
    }
    // A receiver that is told of a frame's start waits for its end, so it gets both, spoilt.
    bool isSpoilt = !byAir && packet && packet->getArrivalGate()->getDeliverImmediately();
    auto blameAll = [=](Passage& passage, std::uint32_t bytes) {
        // By air, most copies go to bystanders.
        bool senderIsDown = from.node && from.node == obstacle->downNode;
        if (!byAir || to.node == passage.message.to || senderIsDown)
            passage.blame(obstacle->blame(passage.placeOf(sender)), bytes);
    };
    forEachPassage(packet, blameAll);
    if (isSpoilt) {
        packet->setBitError(true);
        return event;
    }
    return new Action(message->getArrivalTime(), [message] { delete message; });
}

void Scheduler::forEachPassage(cPacket* packet, const PassageVisitor& visit) const {
    for (; packet; packet = packet->getEncapsulatedPacket())
        for (Endpoint::Finder find : finders)
            find(packet, visit);
}

void Scheduler::blame(cPacket* packet, const std::string& cause) const {
    forEachPassage(packet, [&](Passage& passage, std::uint32_t bytes) {
        passage.blame({cause, passage.placeOf(sim->getContextModule())}, bytes);
    });
}

}  // namespace gridloom
