// What the scheduler needs from an application module.

#ifndef GRIDLOOM_ENDPOINT_H
#define GRIDLOOM_ENDPOINT_H

#include <set>

#include "Passage.h"

namespace gridloom {

// The module that sends and receives for all of gridloom's agents on one node. To use a protocol
// stack of your own, derive a simple module from this as PlainApp does.
class Endpoint {
public:
    // Visits the messages in a packet of this kind of endpoint, and ignores other packets.
    using Finder = void (*)(omnetpp::cPacket*, const PassageVisitor&);

    virtual ~Endpoint() = default;

    // Sends a message, in packets that keep `passage` alive. Called in the module's context.
    virtual void carry(std::shared_ptr<Passage> passage, Endpoint& receiver) = 0;
    // The node has lost power, and with it its connections.
    virtual void wipe() {}
    virtual Finder finder() const = 0;

    // The transports that gridloom is offered. Add to them with EXECUTE_ON_STARTUP.
    static std::set<std::string>& transports() {
        static std::set<std::string> names{"udp"};
        return names;
    }
};

}  // namespace gridloom

#endif
