// The scenario's changes to the network: disconnects, cuts, partitions and degraded hops.

#ifndef GRIDLOOM_INFRASTRUCTURE_H
#define GRIDLOOM_INFRASTRUCTURE_H

#include <set>

#include "Passage.h"
#include "Wires.h"

namespace gridloom {

// What keeps packets from passing between two stations.
struct Obstacle {
    std::optional<NodeIndex> downNode;  // none: a cut or a partition

    Blame blame(NodeIndex holder) const {
        return downNode ? Blame{"node_down", *downNode} : Blame{"link_down", holder};
    }
};

// A disconnect leaves the model's gates as they are. Instead the scheduler asks here before it
// hands a packet from one station to another, which works for any module and for radios too.
class Infrastructure {
public:
    explicit Infrastructure(Stations& stations) : stations(stations), barriersAt(stations.size()) {}

    // Tells why a change cannot be made, or returns an empty text.
    std::string check(const Change& change);
    void begin(Id effect, const Change& change);
    void end(Id effect);

    bool isDown(NodeIndex node) const;
    std::optional<Obstacle> between(Station from, Station to) const;
    // What blocks one of the wires at a station or a network interface.
    std::optional<Obstacle> onWiresAt(omnetpp::cModule& module);
    // What stops a message that is now arriving from another station. Ask once.
    std::optional<Obstacle> stops(const omnetpp::cMessage& arriving, Station from, Station to);

    // Calls `observer`, in no module's context, when a wire of the station is blocked or freed.
    void observe(Station station, std::function<void()> observer) {
        observers.emplace(station.id, std::move(observer));
    }

private:
    struct Barrier {
        enum Kind { Disconnect, Cut, Partition } kind;
        std::set<NodeIndex> nodes;
        omnetpp::simtime_t since;
        std::vector<int> unplugged;  // channel ids

        bool separates(Station a, Station b) const;
        bool stops(const omnetpp::cMessage& message, Station from, Station to) const;
        Obstacle obstacle() const;
    };

    struct Degradation {
        Change change;
        std::vector<int> channels;
    };

    struct ChannelValues {
        double rateBps, delay, loss;
    };

    std::vector<Wire> wiresBetween(NodeIndex a, NodeIndex b);
    std::vector<int> ratedChannelsBetween(NodeIndex a, NodeIndex b);
    std::vector<Wire> wiresAcross(const Barrier& barrier);
    template <class Test>
    std::optional<Obstacle> findAt(Station from, Station to, Test test) const;
    void notify(const Barrier& barrier);
    void unplug(Barrier& barrier);
    void lift(const Barrier& barrier);
    void retune(const std::vector<int>& channels);

    Stations& stations;
    std::map<Id, Barrier> barriers;
    // For each node, the barriers that name it.
    std::vector<std::vector<const Barrier*>> barriersAt;
    // In the order they began.
    std::vector<std::pair<Id, Degradation>> degradations;
    // By channel id: how many barriers keep it disabled, and its values before it was degraded.
    std::map<int, unsigned> timesUnplugged;
    std::map<int, ChannelValues> undegraded;
    // By id, the messages that were under way across a barrier that has since been lifted.
    std::map<omnetpp::msgid_t, Obstacle> doomed;
    std::multimap<int, std::function<void()>> observers;
};

}  // namespace gridloom

#endif
