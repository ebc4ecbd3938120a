// The nodes of a network in ns-3, and what joins them.
//
// SPDX-License-Identifier: GPL-2.0-only

#pragma once

#include "gridloom_adapter.h"

#include "ns3/aodv-helper.h"
#include "ns3/core-module.h"
#include "ns3/internet-module.h"
#include "ns3/mobility-module.h"
#include "ns3/network-module.h"

#include <deque>
#include <map>
#include <vector>

namespace model
{

using namespace ns3;
using gridloom::Error;
using gridloom::Record;

constexpr uint16_t MTU = 1500;

struct Host
{
    std::string name;
    Vector position;
    bool forwards;
    Time processing;
    Ptr<Node> node;
    // The hops that static routes may take: each neighbour, and the medium that leads there.
    std::map<uint32_t, size_t> neighbours;
};

// A link, Wi-Fi network or cell.
struct Medium
{
    enum Kind
    {
        LINK,
        WIFI,
        CELL
    } kind;
    std::map<uint32_t, Ptr<NetDevice>> devices; // by host
    gridloom::Link link{};
    uint32_t station = 0;
    Time coreDelay{};
    bool hasRival = false; // whether another station could serve one of its members
};

inline std::vector<Host> hosts;
inline std::deque<Medium> media;
inline bool aodv = false;

// A host has one address, used on all of its interfaces.
inline Ipv4Address AddressOf(uint32_t host)
{
    return Ipv4Address(0xAC100001 + host); // from 172.16.0.1
}

inline uint32_t HostOf(Ipv4Address address)
{
    return address.Get() - AddressOf(0).Get();
}

inline void Place(Ptr<Node> node, Vector position)
{
    auto mobility = CreateObject<ConstantPositionMobilityModel>();
    mobility->SetPosition(position);
    node->AggregateObject(mobility);
}

// Nodes are made on first use, since an LTE station has to be the gateway that ns-3 creates.
inline Ptr<Node> NodeOf(uint32_t index)
{
    Host& host = hosts[index];
    if (!host.node)
    {
        host.node = CreateObject<Node>();
        Place(host.node, host.position);
        InternetStackHelper stack;
        stack.SetIpv6StackInstall(false);
        if (aodv)
            stack.SetRoutingHelper(AodvHelper());
        else
            stack.SetRoutingHelper(Ipv4StaticRoutingHelper());
        stack.Install(host.node);
    }
    return host.node;
}

inline NodeContainer NodesOf(const std::vector<uint32_t>& indices)
{
    NodeContainer nodes;
    for (auto index : indices)
        nodes.Add(NodeOf(index));
    return nodes;
}

// Joins a device to the newest medium. No queue discipline is put in front of it.
inline void Attach(uint32_t host, Ptr<NetDevice> device)
{
    auto ip = NodeOf(host)->GetObject<Ipv4>();
    int32_t interface = ip->GetInterfaceForDevice(device);
    if (interface < 0)
        interface = ip->AddInterface(device);
    else
        ip->RemoveAddress(interface, 0);
    device->SetMtu(MTU);
    ip->AddAddress(interface, {AddressOf(host), Ipv4Mask(aodv ? "/16" : "/32")});
    ip->SetUp(interface);
    media.back().devices[host] = device;
}

inline void AddArpEntry(size_t medium, uint32_t host, uint32_t neighbour)
{
    auto device = media[medium].devices.at(host);
    if (!device->NeedsArp())
        return;
    auto ip = NodeOf(host)->GetObject<Ipv4L3Protocol>();
    auto cache = ip->GetInterface(ip->GetInterfaceForDevice(device))->GetArpCache();
    if (cache->Lookup(AddressOf(neighbour)))
        return;
    auto entry = cache->Add(AddressOf(neighbour));
    entry->SetMacAddress(media[medium].devices.at(neighbour)->GetAddress());
    entry->MarkPermanent();
}

// Lets routes go between two hosts by the newest medium, unless an older one joins them.
inline void Join(uint32_t a, uint32_t b)
{
    hosts[a].neighbours.emplace(b, media.size() - 1);
    hosts[b].neighbours.emplace(a, media.size() - 1);
}

inline Time ReadTime(Record& record)
{
    return NanoSeconds(record.integer());
}

// The rest of a record.
inline std::vector<uint32_t> ReadHosts(Record& record)
{
    std::vector<uint32_t> list;
    while (record.hasMore())
        list.push_back(record.node());
    return list;
}

struct PathLoss
{
    double exponent, atOneMetre;

    // Every log-distance model made after this call takes these values.
    static PathLoss Read(Record& record)
    {
        PathLoss law{record.real(), record.real()};
        const std::string model = "ns3::LogDistancePropagationLossModel::";
        Config::SetDefault(model + "Exponent", DoubleValue(law.exponent));
        Config::SetDefault(model + "ReferenceLoss", DoubleValue(law.atOneMetre));
        return law;
    }

    double Signal(double power, uint32_t a, uint32_t b) const
    {
        double metres = std::max(1.0, CalculateDistance(hosts[a].position, hosts[b].position));
        return power - atOneMetre - 10 * exponent * std::log10(metres);
    }
};

} // namespace model
