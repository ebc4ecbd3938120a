// Stores and forwards Datagrams along the paths of fewest hops.

#include <deque>

#include "PlainApp.h"
#include "Scheduler.h"

using namespace omnetpp;

namespace gridloom {

class PlainRouter : public cSimpleModule {
public:
    ~PlainRouter() override;

protected:
    void initialize() override;
    void handleMessage(cMessage* message) override;

private:
    enum TimerKind { PortIdle, RoutesConverge };

    struct Port {
        cGate* gate;
        cChannel* channel;  // null if it has no rate
        cModule* peer;      // null if unconnected
        cMessage* idle;
        // Highest class first, and in the order of arrival within one.
        std::multimap<short, Datagram*, std::greater<>> queue;
        bool isRouted = true;
    };

    void forward(Datagram* datagram);
    Port* portTowards(int destination);
    void findRoutes();
    void transmitNext(Port& port);
    void discard(Datagram* datagram, const char* cause);
    bool dropIfBlocked(Datagram* datagram, const Port& port);
    std::optional<Obstacle> obstacleAt(const Port& port);
    void noteChange();
    void converge();

    std::vector<Port> ports;
    Station station;
    size_t queueLength = 0;
    // By the id of the destination's module. Found when first needed.
    std::map<int, Port*> routes;
    // Routes are stale once any router has converged on a change.
    static inline std::uint64_t latestTopology = 1;
    std::uint64_t routedTopology = 0;
    // For each change that the routes have yet to follow, which ports it left open.
    std::deque<std::vector<bool>> unheededChanges;
};

Define_Module(PlainRouter);

PlainRouter::~PlainRouter() {
    for (Port& port : ports) {
        cancelAndDelete(port.idle);
        for (auto& waiting : port.queue)
            delete waiting.second;
    }
}

void PlainRouter::initialize() {
    Scheduler& scheduler = Scheduler::get();
    station = scheduler.stations().of(this);
    if (par("queueLength").intValue() < 0)
        throw cRuntimeError("The queueLength cannot be negative");
    queueLength = par("queueLength").intValue();
    for (int i = 0; i < gateSize("port"); i++) {
        cGate *out = gate("port$o", i), *end = out->getPathEndGate();
        cModule* peer = end->getType() == cGate::INPUT ? end->getOwnerModule() : nullptr;
        auto* idle = new cMessage("idle", PortIdle);
        ports.push_back({out, out->findTransmissionChannel(), peer, idle});
    }
    for (Port& port : ports)
        port.idle->setContextPointer(&port);
    scheduler.infrastructure().observe(station, [id = getId()] {
        if (cModule* router = omnetpp::getSimulation()->getModule(id))
            static_cast<PlainRouter*>(router)->noteChange();
    });
}

void PlainRouter::handleMessage(cMessage* message) {
    if (!message->isSelfMessage())
        return forward(check_and_cast<Datagram*>(message));
    if (message->getKind() == PortIdle)
        return transmitNext(*static_cast<Port*>(message->getContextPointer()));
    delete message;
    converge();
}

void PlainRouter::forward(Datagram* datagram) {
    if (datagram->hasBitError())
        return discard(datagram, "random_loss");
    if (datagram->destination == station.id)
        return send(datagram, "appOut");
    Port* port = portTowards(datagram->destination);
    if (!port)
        return discard(datagram, "no_route");
    if (dropIfBlocked(datagram, *port))
        return;
    bool isBusy = port->idle->isScheduled();
    if (isBusy && port->queue.size() >= queueLength)
        return discard(datagram, "queue_full");
    port->queue.emplace(datagram->getKind(), datagram);
    if (!isBusy)
        transmitNext(*port);
}

PlainRouter::Port* PlainRouter::portTowards(int destination) {
    // A leaf needs no table, which keeps a large star's memory linear.
    if (ports.size() == 1)
        return ports[0].peer ? &ports[0] : nullptr;
    if (std::exchange(routedTopology, latestTopology) != latestTopology)
        findRoutes();
    auto found = routes.find(destination);
    return found == routes.end() ? nullptr : found->second;
}

// Breadth first, so the lowest port wins a tie.
void PlainRouter::findRoutes() {
    Stations& stations = Scheduler::get().stations();
    routes = {{station.id, nullptr}};
    std::deque<std::pair<PlainRouter*, Port*>> frontier{{this, nullptr}};
    for (; !frontier.empty(); frontier.pop_front()) {
        auto [router, firstHop] = frontier.front();
        for (Port& port : router->ports) {
            Port* way = firstHop ? firstHop : &port;
            if (port.peer && port.isRouted && routes.emplace(stations.of(port.peer).id, way).second)
                if (auto* next = dynamic_cast<PlainRouter*>(port.peer))
                    frontier.push_back({next, way});
        }
    }
}

void PlainRouter::transmitNext(Port& port) {
    if (port.queue.empty())
        return;
    send(port.queue.extract(port.queue.begin()).mapped(), port.gate);
    if (port.channel && port.channel->isBusy())
        scheduleAt(port.channel->getTransmissionFinishTime(), port.idle);
    else
        transmitNext(port);
}

void PlainRouter::discard(Datagram* datagram, const char* cause) {
    Scheduler::get().blame(datagram, cause);
    delete datagram;
}

std::optional<Obstacle> PlainRouter::obstacleAt(const Port& port) {
    Scheduler& scheduler = Scheduler::get();
    if (!port.peer)
        return std::nullopt;
    return scheduler.infrastructure().between(station, scheduler.stations().of(port.peer));
}

bool PlainRouter::dropIfBlocked(Datagram* datagram, const Port& port) {
    auto obstacle = obstacleAt(port);
    if (obstacle) {
        datagram->passage->lose(obstacle->blame(datagram->passage->placeOf(this)));
        delete datagram;
    }
    return obstacle.has_value();
}

void PlainRouter::noteChange() {
    Enter_Method_Silent();
    std::vector<bool>& open = unheededChanges.emplace_back();
    for (Port& port : ports) {
        open.push_back(!obstacleAt(port));
        while (!open.back() && !port.queue.empty())
            dropIfBlocked(port.queue.extract(port.queue.begin()).mapped(), port);
    }
    // Ahead of that instant's packets, so that they find every router converged.
    auto* timer = new cMessage("converge", RoutesConverge);
    timer->setSchedulingPriority(-1);
    scheduleAfter(par("convergence"), timer);
}

void PlainRouter::converge() {
    for (size_t i = 0; i < ports.size(); i++)
        ports[i].isRouted = unheededChanges.front()[i];
    unheededChanges.pop_front();
    latestTopology++;
}

}  // namespace gridloom
