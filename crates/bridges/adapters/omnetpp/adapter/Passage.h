// One of gridloom's messages on its way through the model.

#ifndef GRIDLOOM_PASSAGE_H
#define GRIDLOOM_PASSAGE_H

#include <omnetpp.h>

#include "Stations.h"

namespace gridloom {

// Why and where a packet was dropped. The causes are those of the network protocol.
struct Blame {
    std::string cause;
    NodeIndex place;
};

// Every packet that holds a part of the message shares its Passage. When the last of them is
// deleted, an undelivered UDP message is therefore known to be lost, whichever module deleted it
// and however many copies floods and retries have made.
class Passage : public std::enable_shared_from_this<Passage> {
public:
    explicit Passage(const Message& message) : message(message) {}
    Passage(const Passage&) = delete;
    ~Passage();

    const Message message;
    // For the log.
    unsigned retransmissions = 0;

    // Whether gridloom has been told its fate.
    bool isSettled() const { return settled; }

    // The receiver has got this many more of its bytes. The last one delivers it.
    void receive(std::uint32_t bytes);
    // A packet with this many of its bytes is being dropped. If no copy gets through, the latest
    // blame is the one reported.
    void blame(const Blame& blame, std::uint32_t bytes);
    // It will never arrive, and its sender is not told.
    void lose(const Blame& blame);
    // Its sender's protocol has given up.
    void fail(const Blame& blame);

    const std::optional<Blame>& latestBlame() const { return blamed; }
    // The scenario's node that `module` is in, or else the last one that the message has passed.
    NodeIndex placeOf(const omnetpp::cModule* module) const;
    // A packet of it has gone from one station to the next.
    void cross(Station from, Station to, bool byAir);

private:
    struct Visit {
        int station;
        unsigned hops;
        NodeIndex lastNode;
    };

    Visit visitTo(Station station) const;
    void abandonFragments();

    std::vector<Visit> visits;
    std::optional<Blame> blamed;
    std::uint32_t received = 0;
    bool settled = false, wasOnAir = false, awaitsFragments = false, abandoned = false;
};

// Called with a message that a packet holds, and how many of its bytes.
using PassageVisitor = std::function<void(Passage&, std::uint32_t bytes)>;

}  // namespace gridloom

#endif
