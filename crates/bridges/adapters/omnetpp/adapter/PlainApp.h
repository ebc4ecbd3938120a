// gridloom's messages as plain packets, for models that do not use INET.

#ifndef GRIDLOOM_PLAINAPP_H
#define GRIDLOOM_PLAINAPP_H

#include "Endpoint.h"

namespace gridloom {

// One message. Your modules may queue, copy, encapsulate or delete it like any packet. Its kind is
// its traffic class, from 0 to 7.
class Datagram : public omnetpp::cPacket {
public:
    Datagram(std::shared_ptr<Passage> passage, int destination)
        : cPacket("gridloom", short(passage->message.priority)),
          passage(std::move(passage)),
          destination(destination) {}

    Datagram* dup() const override { return new Datagram(*this); }

    const std::shared_ptr<Passage> passage;
    // The id of the receiving node's module.
    const int destination;
};

class PlainApp : public omnetpp::cSimpleModule, public Endpoint {
public:
    void carry(std::shared_ptr<Passage> passage, Endpoint& receiver) override;
    Finder finder() const override;

protected:
    void initialize() override;
    void handleMessage(omnetpp::cMessage* message) override;

private:
    std::int64_t overhead = 0;
};

}  // namespace gridloom

#endif
