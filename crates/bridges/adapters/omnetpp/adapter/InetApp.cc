// Carries gridloom's messages over the UDP and TCP of an INET host.

#include <inet/applications/base/ApplicationBase.h>
#include <inet/common/ModuleAccess.h>
#include <inet/common/socket/SocketTag_m.h>
#include <inet/networklayer/common/DscpTag_m.h>
#include <inet/networklayer/common/L3AddressResolver.h>
#include <inet/transportlayer/contract/tcp/TcpSocket.h>
#include <inet/transportlayer/contract/udp/UdpSocket.h>

#include <deque>
#include <limits>

#include "InetPackets.h"
#include "Scheduler.h"

using namespace omnetpp;

namespace gridloom {

class InetApp : public inet::ApplicationBase, public Endpoint {
public:
    ~InetApp() override { cancelAndDelete(outboxTimer); }

    void carry(std::shared_ptr<Passage> passage, Endpoint& receiver) override;
    void wipe() override;
    Finder finder() const override { return findInInetPacket; }

protected:
    void handleMessageWhenUp(cMessage* message) override;
    void handleStartOperation(inet::LifecycleOperation*) override;
    void handleStopOperation(inet::LifecycleOperation*) override;
    void handleCrashOperation(inet::LifecycleOperation*) override { forget(); }

private:
    using ConnectionKey = std::array<std::uint32_t, 3>;

    struct Outgoing {
        std::shared_ptr<Passage> passage;
        inet::L3Address address;
        int port;
    };

    struct Connection {
        std::unique_ptr<inet::TcpSocket> socket;
        // What was sent on it and may not have arrived yet, oldest first.
        std::deque<std::shared_ptr<Passage>> sent;
        std::optional<ConnectionKey> key;  // none unless `tcp` messages share it
        bool closesWhenOpen = false;
        short dscp = 0;

        void forgetSettled() {
            while (!sent.empty() && sent.front()->isSettled())
                sent.pop_front();
        }
    };

    inet::L3Address address() const;
    void sendDatagram(const Outgoing& outgoing);
    void sendOnConnection(const Outgoing& outgoing);
    Connection& add(std::unique_ptr<inet::TcpSocket> socket);
    void handleTcp(Connection& connection, cMessage* indication);
    void shareForReplies(Connection& connection, const Message& received);
    void remove(Connection& connection, const char* cause);
    void forget();

    std::optional<inet::UdpSocket> udp;
    std::optional<inet::TcpSocket> listener;
    std::map<int, Connection> connections;  // by socket id
    std::map<ConnectionKey, int> shared;
    std::vector<Outgoing> outbox;
    cMessage* outboxTimer = nullptr;
};

Define_Module(InetApp);

EXECUTE_ON_STARTUP(Endpoint::transports().insert({"tcp", "tcp-per-message"}));

namespace {

// The class selector code points of RFC 2474, section 4.2.2.
short dscpOf(const Message& message) { return short(message.priority << 3); }

void deliver(Passage& passage, std::uint32_t bytes) { passage.receive(bytes); }

// The segments of a handshake hold no part of a message, so their drops are not seen.
NodeIndex whereStuck(const Passage& passage) {
    if (passage.latestBlame())
        return passage.latestBlame()->place;
    const Message& message = passage.message;
    return Scheduler::get().infrastructure().isDown(message.to) ? message.to : message.from;
}

}  // namespace

void InetApp::handleStartOperation(inet::LifecycleOperation*) {
    Scheduler::get();
    watchInetPackets();
    if (!outboxTimer) {
        outboxTimer = new cMessage("outbox");
        outboxTimer->setSchedulingPriority(std::numeric_limits<short>::max());
    }
    cModule* host = inet::getContainingNode(this);
    if (host->getSubmodule("udp")) {
        udp.emplace().setOutputGate(gate("socketOut"));
        udp->bind(par("port").intValue());
    }
    if (host->getSubmodule("tcp")) {
        listener.emplace().setOutputGate(gate("socketOut"));
        listener->bind(par("port").intValue());
        listener->listen();
    }
}

void InetApp::handleStopOperation(inet::LifecycleOperation*) {
    wipe();
    if (udp)
        udp->destroy();
    if (listener)
        listener->destroy();
}

inet::L3Address InetApp::address() const {
    const char* given = par("address");
    inet::L3AddressResolver resolver;
    inet::L3Address address;
    if (*given)
        resolver.tryResolve(given, address);
    else
        address = resolver.addressOf(inet::getContainingNode(this));
    return address;
}

void InetApp::carry(std::shared_ptr<Passage> passage, Endpoint& receiver) {
    const Message& message = passage->message;
    auto* peer = dynamic_cast<InetApp*>(&receiver);
    if (!peer)
        throw cRuntimeError("The receiver's gridloom application is no InetApp");
    if (!isUp())
        return passage->lose({"node_down", message.from});
    bool isUdp = message.transport == Transport::Udp;
    if (isUdp ? !udp : !listener)
        throw cRuntimeError("This host has no %s", isUdp ? "UDP" : "TCP");
    Outgoing outgoing{passage, peer->address(), int(peer->par("port").intValue())};
    if (outgoing.address.isUnspecified()) {
        Blame blame{"no_route", message.from};
        return isUdp ? passage->lose(blame) : passage->fail(blame);
    }
    if (isUdp)
        return sendDatagram(outgoing);
    // TCP takes a write to a connection that times out at this very instant for an error, so
    // writes wait for the instant's other events.
    outbox.push_back(std::move(outgoing));
    if (!outboxTimer->isScheduled())
        scheduleAt(simTime(), outboxTimer);
}

void InetApp::sendDatagram(const Outgoing& outgoing) {
    inet::Packet* packet = makeInetPacket(outgoing.passage);
    if (short dscp = dscpOf(outgoing.passage->message))
        packet->addTag<inet::DscpReq>()->setDifferentiatedServicesCodePoint(dscp);
    udp->sendTo(packet, outgoing.address, outgoing.port);
}

void InetApp::sendOnConnection(const Outgoing& outgoing) {
    const Message& message = outgoing.passage->message;
    bool isShared = message.transport == Transport::Tcp;
    auto open = isShared ? shared.find(message.connection()) : shared.end();
    bool isNew = open == shared.end();
    Connection& connection =
        isNew ? add(std::make_unique<inet::TcpSocket>()) : connections.at(open->second);
    if (isNew) {
        connection.socket->connect(outgoing.address, outgoing.port);
        connection.closesWhenOpen = !isShared;
        if (isShared)
            shared[connection.key.emplace(message.connection())] = connection.socket->getSocketId();
    }
    if (dscpOf(message) != connection.dscp)
        connection.socket->setDscp(connection.dscp = dscpOf(message));
    connection.forgetSettled();
    connection.sent.push_back(outgoing.passage);
    connection.socket->send(makeInetPacket(outgoing.passage));
}

InetApp::Connection& InetApp::add(std::unique_ptr<inet::TcpSocket> socket) {
    socket->setOutputGate(gate("socketOut"));
    Connection& connection = connections[socket->getSocketId()];
    connection.socket = std::move(socket);
    return connection;
}

void InetApp::handleMessageWhenUp(cMessage* message) {
    if (message == outboxTimer) {
        for (const Outgoing& outgoing : std::exchange(outbox, {}))
            sendOnConnection(outgoing);
        return;
    }
    auto& tags = check_and_cast<inet::ITaggedObject*>(message)->getTags();
    int socket = tags.getTag<inet::SocketInd>()->getSocketId();
    if (auto connection = connections.find(socket); connection != connections.end())
        return handleTcp(connection->second, message);
    if (udp && socket == udp->getSocketId() && message->getKind() == inet::UDP_I_DATA) {
        findInInetPacket(check_and_cast<cPacket*>(message), deliver);
    } else if (auto* offer = dynamic_cast<inet::TcpAvailableInfo*>(message->getControlInfo())) {
        add(std::make_unique<inet::TcpSocket>(offer));
        listener->accept(offer->getNewSocketId());
    }
    delete message;
}

void InetApp::handleTcp(Connection& connection, cMessage* indication) {
    inet::TcpSocket& socket = *connection.socket;
    bool wasConnecting = socket.getState() == inet::TcpSocket::CONNECTING;
    short kind = indication->getKind();
    if (kind == inet::TCP_I_DATA_NOTIFICATION)
        throw cRuntimeError("InetApp needs TCP's useDataNotification to be false");
    if (kind == inet::TCP_I_DATA) {
        findInInetPacket(check_and_cast<cPacket*>(indication), [&](Passage& passage, auto bytes) {
            shareForReplies(connection, passage.message);
            passage.receive(bytes);
        });
    }
    socket.processMessage(indication);
    switch (kind) {
    case inet::TCP_I_ESTABLISHED:
        if (connection.closesWhenOpen)
            socket.close();
        return;
    case inet::TCP_I_PEER_CLOSED:
        if (!connection.closesWhenOpen)
            socket.close();
        return;
    case inet::TCP_I_TIMED_OUT:
        return remove(connection, wasConnecting ? "connect_timeout" : "retransmit_timeout");
    case inet::TCP_I_CONNECTION_REFUSED:
    case inet::TCP_I_CONNECTION_RESET:
    case inet::TCP_I_CLOSED:
        return remove(connection, "connection_reset");
    }
}

// A new connection from the other side means that it has given up the old one.
void InetApp::shareForReplies(Connection& connection, const Message& received) {
    if (received.transport != Transport::Tcp || connection.key)
        return;
    if (auto old = shared.find(received.connection()); old != shared.end()) {
        Connection& other = connections.at(old->second);
        other.forgetSettled();
        if (!other.sent.empty())
            return;  // later messages must not overtake these
    }
    shared[connection.key.emplace(received.connection())] = connection.socket->getSocketId();
}

void InetApp::remove(Connection& connection, const char* cause) {
    connection.forgetSettled();
    for (const auto& passage : connection.sent)
        passage->fail({cause, whereStuck(*connection.sent.front())});
    int id = connection.socket->getSocketId();
    if (auto entry = connection.key ? shared.find(*connection.key) : shared.end();
        entry != shared.end() && entry->second == id)
        shared.erase(entry);
    connections.erase(id);
}

void InetApp::wipe() {
    for (auto& [id, connection] : connections)
        connection.socket->destroy();
    forget();
}

void InetApp::forget() {
    auto lose = [](Passage& passage) { passage.lose({"node_down", passage.message.from}); };
    for (auto& [id, connection] : connections)
        for (const auto& passage : connection.sent)
            lose(*passage);
    for (const Outgoing& outgoing : outbox)
        lose(*outgoing.passage);
    connections.clear();
    shared.clear();
    outbox.clear();
    if (outboxTimer)
        cancelEvent(outboxTimer);
}

}  // namespace gridloom
