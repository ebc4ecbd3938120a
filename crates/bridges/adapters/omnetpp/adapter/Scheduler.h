// Runs an OMNeT++ simulation on gridloom's clock: scheduler-class = "gridloom::Scheduler".

#ifndef GRIDLOOM_SCHEDULER_H
#define GRIDLOOM_SCHEDULER_H

#include "Endpoint.h"
#include "Infrastructure.h"

namespace gridloom {

// Hands out events as far as gridloom has granted, then blocks on its socket for the next grant.
class Scheduler : public omnetpp::cScheduler {
public:
    ~Scheduler() override;

    // Throws if the simulation has another scheduler.
    static Scheduler& get();
    // Whether outcomes still matter: not while the network is being set up or deleted.
    static bool isRunning() { return running != nullptr; }
    // The present in gridloom's time. An event between two nanoseconds belongs to the later.
    static Nanoseconds now() { return toNanoseconds(omnetpp::simTime()); }

    // These three exist from the first stage of initialisation.
    Session& session() { return *liveSession; }
    Stations& stations() { return *liveStations; }
    Infrastructure& infrastructure() { return *liveInfrastructure; }

    // Visits the messages that a packet holds, however deeply it has wrapped them.
    void forEachPassage(omnetpp::cPacket* packet, const PassageVisitor& visit) const;
    // For a module that is about to delete a packet: gives the cause, such as "queue_full".
    void blame(omnetpp::cPacket* packet, const std::string& cause) const;
    // Calls `action` at a time, before the model's events of that time.
    void schedule(omnetpp::simtime_t at, std::function<void()> action);

    std::string str() const override { return "on gridloom's clock"; }
    omnetpp::cEvent* guessNextEvent() override { return sim->getFES()->peekFirst(); }
    omnetpp::cEvent* takeNextEvent() override;
    void putBackEvent(omnetpp::cEvent* event) override { sim->getFES()->putBackFirst(event); }

protected:
    void lifecycleEvent(omnetpp::SimulationLifecycleEventType type,
                        omnetpp::cObject* details) override;

private:
    static Nanoseconds toNanoseconds(omnetpp::simtime_t time);

    void greet();
    void bindNodes();
    void reportingErrors(const std::function<void()>& step);
    Nanoseconds nextEventTime();
    void awaitGrant(Nanoseconds next);
    void carryOut(const Request& request);
    void send(const Message& message);
    std::string whyNoEndpoint(NodeIndex node) const;
    omnetpp::cEvent* screen(omnetpp::cEvent* event);

    static inline Scheduler* running = nullptr;

    std::unique_ptr<Session> liveSession;
    std::optional<Stations> liveStations;
    std::optional<Infrastructure> liveInfrastructure;
    std::vector<Node> nodes;
    std::vector<Endpoint::Finder> finders;
};

}  // namespace gridloom

#endif
