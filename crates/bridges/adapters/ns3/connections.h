// TCP messages. Their boundaries are kept here, off the wire.
//
// SPDX-License-Identifier: GPL-2.0-only

#pragma once

#include "datagrams.h"

namespace model
{

// One end of a connection, and the messages that it sends.
struct End : SimpleRefCount<End>
{
    uint32_t host = 0;
    bool isSingleUse = false, isOver = false;
    Ptr<Socket> socket;   // none until the connection is accepted
    Ptr<Socket> listener; // none after that
    Ptr<End> peer;
    std::deque<std::pair<gridloom::Id, uint32_t>> undelivered; // with their sizes
    uint64_t arrived = 0;                                      // bytes of the first of these
};

class Connections
{
  public:
    void Send(const gridloom::Message& message)
    {
        bool isSingleUse = message.transport == gridloom::Transport::TcpPerMessage;
        Ptr<End> own = isSingleUse ? nullptr : kept[{message.connection(), message.from}];
        if (!own || own->isOver)
        {
            own = routes.Open(message.from, message.to) ? Connect(message, isSingleUse) : nullptr;
            if (!own)
                return report.Failed(message.id, {"no_route", message.from});
            for (auto end : {own, own->peer})
                if (!isSingleUse)
                    kept[{message.connection(), end->host}] = end;
        }
        if (own->socket && own->socket->Send(Create<Packet>(message.bytes)) < 0)
            throw Error("a TCP connection from `" + hosts[message.from].name +
                        "` has more than 1 GiB waiting");
        own->undelivered.push_back({message.id, message.bytes});
    }

    void Wipe(uint32_t host)
    {
        // Closing a socket would send what it still holds, and ns-3 has no public way to abort.
        struct Abortable : TcpSocketBase
        {
            using TcpSocketBase::DeallocateEndPoint;
        };
        for (auto [serial, end] : decltype(open)::mapped_type(open[host]))
        {
            for (auto [id, bytes] : std::exchange(end->undelivered, {}))
                report.Lost(id, {"node_down", host});
            (PeekPointer(DynamicCast<TcpSocketBase>(end->socket))
                 ->*&Abortable::DeallocateEndPoint)();
            Retire(serial, end, "node_down");
        }
    }

  private:
    Ptr<End> Connect(const gridloom::Message& message, bool isSingleUse)
    {
        auto own = Create<End>(), other = Create<End>();
        own->host = message.from, own->peer = other, own->isSingleUse = isSingleUse;
        other->host = message.to, other->peer = own, other->isSingleUse = isSingleUse;
        // Each connection has a port of its own. On a shared one, ns-3's listener would swallow
        // the segments of a forgotten connection, which must draw a reset.
        other->listener = BoundSocket(message.to);
        other->listener->Listen();
        other->listener->SetAcceptCallback(
            MakeNullCallback<bool, Ptr<Socket>, const Address&>(),
            Callback<void, Ptr<Socket>, const Address&>(
                [=](Ptr<Socket> socket, const Address&) { Accept(other, socket); }));
        Address listening;
        other->listener->GetSockName(listening);
        uint16_t port = InetSocketAddress::ConvertFrom(listening).GetPort();
        Adopt(own, BoundSocket(message.from));
        own->socket->Connect(InetSocketAddress(AddressOf(message.to), port));
        if (isSingleUse)
            own->socket->SetSendCallback(MakeCallback(&CloseIfAcknowledged));
        return own;
    }

    static Ptr<Socket> BoundSocket(uint32_t host)
    {
        auto socket = Socket::CreateSocket(NodeOf(host), TcpSocketFactory::GetTypeId());
        if (socket->Bind() < 0)
            throw Error("`" + hosts[host].name + "` has no port left for another TCP connection");
        return socket;
    }

    static void StopListening(End& end)
    {
        if (auto listener = std::exchange(end.listener, nullptr))
        {
            listener->SetAcceptCallback({}, {});
            listener->Close();
        }
    }

    void Accept(Ptr<End> end, Ptr<Socket> socket)
    {
        StopListening(*end);
        // The socket has a copy of its listener's callback, which is still running.
        Simulator::ScheduleNow([socket] { socket->SetAcceptCallback({}, {}); });
        if (end->isOver)
            return;
        Adopt(end, socket);
        for (auto [id, bytes] : end->undelivered)
            socket->Send(Create<Packet>(bytes));
    }

    void Adopt(Ptr<End> end, Ptr<Socket> socket)
    {
        using OnSocket = Callback<void, Ptr<Socket>>;
        uint64_t serial = ++opened;
        auto retire = [=](const char* cause) {
            return OnSocket([=](Ptr<Socket>) { Retire(serial, end, cause); });
        };
        end->socket = socket;
        open[end->host][serial] = end;
        socket->SetRecvCallback(OnSocket([end](Ptr<Socket> own) { Receive(own, *end->peer); }));
        socket->SetConnectCallback({}, retire("connect_timeout"));
        // ns-3 calls a reset a normal close.
        socket->SetCloseCallbacks(retire("connection_reset"), retire("retransmit_timeout"));
    }

    static void Receive(Ptr<Socket> socket, End& sender)
    {
        for (Ptr<Packet> packet; (packet = socket->Recv()) && packet->GetSize() > 0;)
            sender.arrived += packet->GetSize();
        auto& waiting = sender.undelivered;
        for (; !waiting.empty() && sender.arrived >= waiting.front().second; waiting.pop_front())
        {
            sender.arrived -= waiting.front().second;
            report.Delivered(waiting.front().first, false);
        }
    }

    static void CloseIfAcknowledged(Ptr<Socket> socket, uint32_t room)
    {
        if (room < SEND_BUFFER)
            return;
        Simulator::ScheduleNow([socket] {
            socket->SetSendCallback({});
            socket->Close();
        });
    }

    // An end has closed or given up, and what it has not delivered fails.
    void Retire(uint64_t serial, Ptr<End> end, const char* cause)
    {
        if (!open[end->host].erase(serial))
            return;
        // An end that was never accepted has no socket to tell it.
        for (auto failing : {end, end->peer})
            if (failing == end || (!failing->socket && !failing->isOver))
            {
                failing->isOver = true;
                StopListening(*failing);
                for (auto [id, bytes] : std::exchange(failing->undelivered, {}))
                    report.Failed(id, {cause, failing->host});
            }
        // Not from inside the socket's own call.
        Simulator::ScheduleNow([end] {
            Ptr<Socket> socket = std::exchange(end->socket, nullptr);
            socket->SetRecvCallback({});
            socket->SetConnectCallback({}, {});
            socket->SetCloseCallbacks({}, {});
            if (end->isSingleUse)
                socket->Close();
            end->peer = nullptr;
        });
    }

    // By the messages that share them, and by host.
    std::map<std::pair<std::array<uint32_t, 3>, uint32_t>, Ptr<End>> kept;
    // Ends with a socket, by host and in the order opened.
    std::map<uint32_t, std::map<uint64_t, Ptr<End>>> open;
    uint64_t opened = 0;
};

inline Connections connections;

} // namespace model
