// UDP messages, each followed until it arrives or one of its fragments is lost.
//
// SPDX-License-Identifier: GPL-2.0-only

#pragma once

#include "outages.h"

namespace model
{

// The hops that a packet has crossed.
struct Way
{
    unsigned hops = 0;
    bool isWired = true;
};

// The way to gridloom, whose time 0 is `origin` in ns-3.
struct Reporter
{
    gridloom::Session* session = nullptr;
    Time origin;
    Way way{}; // of the packet that is being received

    gridloom::Nanoseconds Now() const { return (Simulator::Now() - origin).GetNanoSeconds(); }
    // Only a datagram on wires is known never to have been sent again.
    void Delivered(gridloom::Id id, bool isDatagram) const
    {
        bool wasSentOnce = isDatagram && way.isWired;
        session->delivered(Now(), id, way.hops, wasSentOnce ? std::optional(0u) : std::nullopt);
    }
    void Lost(gridloom::Id id, Loss loss) const
    {
        session->lost(Now(), id, loss.cause, loss.place);
    }
    void Failed(gridloom::Id id, Loss loss) const
    {
        session->failed(Now(), id, loss.cause, loss.place);
    }
};

inline Reporter report;

// A value that travels with a packet's bytes, and adds nothing to its size.
template <class Value>
struct Label : Tag
{
    Value value{};

    static TypeId GetTypeId()
    {
        static TypeId id = TypeId(typeid(Label).name()).SetParent<Tag>();
        return id;
    }

    static void Add(const Packet& packet, Value value, uint32_t firstByte = 0)
    {
        Label label;
        label.value = value;
        packet.AddByteTag(label, firstByte, packet.GetSize());
    }

    template <class Visit>
    static void ForEach(const Packet& packet, Visit visit)
    {
        for (auto labels = packet.GetByteTagIterator(); labels.HasNext();)
            if (auto item = labels.Next(); item.GetTypeId() == GetTypeId())
            {
                Label label;
                item.GetTag(label);
                visit(label.value);
            }
    }

    TypeId GetInstanceTypeId() const override { return GetTypeId(); }
    uint32_t GetSerializedSize() const override { return sizeof value; }
    void Serialize(TagBuffer to) const override
    {
        to.Write(reinterpret_cast<const uint8_t*>(&value), sizeof value);
    }
    void Deserialize(TagBuffer from) override
    {
        from.Read(reinterpret_cast<uint8_t*>(&value), sizeof value);
    }
    void Print(std::ostream&) const override {}
};

// One IP packet of a datagram.
struct Fragment
{
    gridloom::Id id;
    uint16_t offset;

    static std::optional<Fragment> Of(const Packet& packet, const Ipv4Header& header = {})
    {
        Label<gridloom::Id> label;
        if (!packet.FindFirstMatchingByteTag(label))
            return std::nullopt;
        return Fragment{label.value, header.GetFragmentOffset()};
    }
};

class Datagrams
{
  public:
    void Send(const gridloom::Message& message)
    {
        auto packet = Create<Packet>(message.bytes);
        Label<gridloom::Id>::Add(*packet, message.id);
        holders.try_emplace(message.id);
        SocketOf(message.to);
        InetSocketAddress address(AddressOf(message.to), UDP_PORT);
        if (outages.present.down.count(message.from))
            Lose(Fragment{message.id, 0}, {"node_down", message.from});
        else if (!routes.Open(message.from, message.to) ||
                 SocketOf(message.from)->SendTo(packet, 0, address) < 0)
            Lose(Fragment{message.id, 0}, {"no_route", message.from});
    }

    void Lose(std::optional<Fragment> fragment, Loss loss)
    {
        if (fragment && holders.erase(fragment->id))
            report.Lost(fragment->id, loss);
    }

    void Hold(std::optional<Fragment> fragment, uint32_t host)
    {
        if (auto datagram = fragment ? holders.find(fragment->id) : holders.end();
            datagram != holders.end())
            datagram->second[fragment->offset] = host;
    }

    // A radio may give up on a frame that has arrived, when only its acknowledgements were lost.
    void LoseUnlessPassedOn(Fragment fragment, Loss loss)
    {
        auto datagram = holders.find(fragment.id);
        if (datagram != holders.end() && datagram->second[fragment.offset] == loss.place)
            Lose(fragment, loss);
    }

  private:
    Ptr<Socket> SocketOf(uint32_t host)
    {
        Ptr<Socket>& socket = sockets[host];
        if (!socket)
        {
            socket = Socket::CreateSocket(NodeOf(host), UdpSocketFactory::GetTypeId());
            socket->Bind(InetSocketAddress(Ipv4Address::GetAny(), UDP_PORT));
            socket->SetRecvCallback(MakeCallback(&Datagrams::Receive, this));
        }
        return socket;
    }

    void Receive(Ptr<Socket> socket)
    {
        while (auto packet = socket->Recv())
        {
            // gridloom refuses the delivery of a message that was reported as lost.
            gridloom::Id id = Fragment::Of(*packet).value().id;
            holders.erase(id);
            report.Delivered(id, true);
        }
    }

    std::map<uint32_t, Ptr<Socket>> sockets;
    // For each datagram in flight, the host that each of its fragments has reached.
    std::unordered_map<gridloom::Id, std::map<uint16_t, uint32_t>> holders;
};

inline Datagrams datagrams;

} // namespace model
