// A gate between each device and its node's IP layer. It drops what an outage stops, adds the
// delays that ns-3's devices lack, and notices the datagrams that they lose.
//
// SPDX-License-Identifier: GPL-2.0-only

#pragma once

#include "cell_losses.h"
#include "datagrams.h"

#include "ns3/traffic-control-layer.h"
#include "ns3/txop.h"
#include "ns3/wifi-mac-queue.h"
#include "ns3/wifi-mac.h"
#include "ns3/wifi-mpdu.h"
#include "ns3/wifi-net-device.h"
#include "ns3/yans-wifi-channel.h"

namespace model
{

// A packet gets one of these for each hop.
struct Departure
{
    uint64_t serial;
    int64_t at;
    uint32_t from;
    bool isWired;
};

// Makes a Wi-Fi channel opaque wherever an outage stands, so that radios retry and give up.
struct OutageLoss : PropagationLossModel
{
    std::unordered_map<const MobilityModel*, uint32_t> hostAt;

    double DoCalcRxPower(double dbm, Ptr<MobilityModel> a, Ptr<MobilityModel> b) const override
    {
        const Impairments& present = outages.present;
        if (present.down.empty() && present.hops.empty())
            return dbm;
        return present.Barrier(hostAt.at(PeekPointer(a)), hostAt.at(PeekPointer(b))) ? -1000 : dbm;
    }

    int64_t DoAssignStreams(int64_t) override { return 0; }
};

class Gate : public TrafficControlLayer
{
  public:
    static void InstallAll()
    {
        for (const Medium& medium : media)
        {
            for (const auto& [host, device] : medium.devices)
                CreateObject<Gate>()->Install(medium, host, device);
            if (medium.kind == Medium::WIFI)
                AddOutageLoss(medium);
        }
        for (uint32_t host = 0; host < hosts.size(); host++)
            NodeOf(host)->GetObject<Ipv4L3Protocol>()->TraceConnectWithoutContext(
                "Drop", MakeBoundCallback(&OnIpDrop, host));
    }

    void Send(Ptr<NetDevice>, Ptr<QueueDiscItem> item) override
    {
        const Ipv4Header& header = StaticCast<Ipv4QueueDiscItem>(item)->GetHeader();
        auto fragment = Fragment::Of(*item->GetPacket(), header);
        uint32_t destination = HostOf(header.GetDestination());
        if (auto loss = Obstacle(destination))
            return datagrams.Lose(fragment, *loss);
        static uint64_t serial = 0;
        Label<Departure>::Add(*item->GetPacket(), {++serial, Simulator::Now().GetTimeStep(), host,
                                                   medium->kind == Medium::LINK});
        datagrams.Hold(fragment, host);
        if (fragment && medium->kind == Medium::CELL)
            cellLosses.Enter(*item->GetPacket(), serial, *fragment, host, FarEnd(destination));
        // A radio's full queue turns a frame away without a trace.
        uint32_t queued = radioQueue ? radioQueue->GetTotalReceivedPackets() : 0;
        if (IsStation() && !medium->coreDelay.IsZero())
            Simulator::Schedule(medium->coreDelay, &TrafficControlLayer::Send, stack, device, item);
        else
            stack->Send(device, item);
        if (radioQueue && radioQueue->GetTotalReceivedPackets() == queued)
            datagrams.Lose(fragment, {"queue_full", host});
    }

  private:
    static void AddOutageLoss(const Medium& wifi)
    {
        auto loss = CreateObject<OutageLoss>();
        for (const auto& [host, device] : wifi.devices)
            loss->hostAt[PeekPointer(NodeOf(host)->GetObject<MobilityModel>())] = host;
        PointerValue law;
        wifi.devices.begin()->second->GetChannel()->GetAttribute("PropagationLossModel", law);
        law.Get<PropagationLossModel>()->SetNext(loss);
    }

    void Install(const Medium& ownMedium, uint32_t ownHost, Ptr<NetDevice> ownDevice)
    {
        medium = &ownMedium, host = ownHost, device = ownDevice;
        stack = NodeOf(host)->GetObject<TrafficControlLayer>();
        auto ip = NodeOf(host)->GetObject<Ipv4L3Protocol>();
        ip->GetInterface(ip->GetInterfaceForDevice(device))->SetTrafficControl(this);
        device->SetReceiveCallback(MakeCallback(&Gate::Arrive, this));
        if (medium->kind == Medium::LINK)
        {
            random = CreateObject<UniformRandomVariable>();
            device->TraceConnectWithoutContext(
                "MacTxDrop", MakeBoundCallback(&OnWireDrop, Loss{"queue_full", host}));
            device->TraceConnectWithoutContext(
                "PhyRxDrop", MakeBoundCallback(&OnWireDrop, Loss{"random_loss", FarEnd(host)}));
        }
        else if (auto radio = DynamicCast<WifiNetDevice>(device))
        {
            radioQueue = radio->GetMac()->GetTxop()->GetWifiMacQueue();
            radio->GetMac()->TraceConnectWithoutContext("DroppedMpdu",
                                                        MakeBoundCallback(&OnRadioDrop, host));
        }
    }

    bool IsStation() const { return medium->kind == Medium::CELL && host == medium->station; }

    // The other end of a link or cell. A terminal never forwards, so it is the destination.
    uint32_t FarEnd(uint32_t destination) const
    {
        if (medium->kind == Medium::LINK)
            return host == medium->link.a ? medium->link.b : medium->link.a;
        return IsStation() ? destination : medium->station;
    }

    std::optional<Loss> Obstacle(uint32_t destination) const
    {
        if (outages.present.down.count(host))
            return Loss{"node_down", host};
        if (destination < hosts.size() && !routes.ExistsNow(host, destination))
            return Loss{"no_route", host};
        if (medium->kind == Medium::WIFI)
            return std::nullopt;
        uint32_t far = FarEnd(destination);
        // ns-3 drops what is for or from a terminal that is out of its cell, with no trace.
        if (auto terminal = medium->devices.find(IsStation() ? far : host);
            medium->kind == Medium::CELL && terminal != medium->devices.end() &&
            !HasJoined(terminal->second))
            return Loss{"no_route", host};
        return outages.present.Barrier(host, far);
    }

    bool Arrive(Ptr<NetDevice>, Ptr<const Packet> packet, uint16_t protocol, const Address& sender)
    {
        auto [departure, way] = LastDeparture(*packet);
        Ipv4Header header;
        packet->PeekHeader(header);
        auto fragment = Fragment::Of(*packet, header);
        datagrams.Hold(fragment, host);
        if (medium->kind == Medium::CELL)
            cellLosses.Arrive(departure.serial, departure.from, host);

        Time now = Simulator::Now();
        Time queued = TimeStep(departure.at), sent = now - NanoSeconds(medium->link.delay);
        std::optional<Loss> loss;
        if (medium->kind != Medium::WIFI) // whose channel has seen to outages
            loss = outages.BarrierSince(queued, sent, departure.from, host);
        else if (aodv && HostOf(header.GetSource()) == host) // which AODV drops without a trace
            loss = Loss{"hop_limit", host};
        Time wait = IsStation() ? medium->coreDelay : Time();
        if (medium->kind == Medium::LINK)
        {
            Change worse = outages.present.Degradation(departure.from, host);
            if (!loss && worse.loss > 0 && random->GetValue() < worse.loss)
                loss = Loss{"random_loss", departure.from};
            auto jitter =
                medium->link.jitter ? int64_t(random->GetValue(0, medium->link.jitter)) : 0;
            // Frames never overtake.
            lastArrival = std::max(lastArrival, now + NanoSeconds(worse.delay + jitter));
            wait = lastArrival - now;
        }
        if (HostOf(header.GetDestination()) != host)
            wait += hosts[host].processing;
        if (loss)
            datagrams.Lose(fragment, *loss);
        else if (wait.IsZero())
            PassUp(packet, protocol, sender, way);
        else
            Simulator::Schedule(wait, &Gate::PassUp, this, packet, protocol, sender, way);
        return true;
    }

    void PassUp(Ptr<const Packet> packet, uint16_t protocol, Address sender, Way way)
    {
        if (outages.present.down.count(host))
            return datagrams.Lose(Fragment::Of(*packet), {"node_down", host});
        report.way = way;
        stack->Receive(device, packet, protocol, sender, device->GetAddress(),
                       NetDevice::PACKET_HOST);
    }

    static std::pair<Departure, Way> LastDeparture(const Packet& packet)
    {
        Departure last{};
        Way way;
        // A cell cuts a packet into pieces, and each piece has a copy of every label.
        Label<Departure>::ForEach(packet, [&](const Departure& departure) {
            if (departure.serial > last.serial)
                last = departure, way = {way.hops + 1, way.isWired && departure.isWired};
        });
        if (way.hops == 0)
            throw Error("a packet has arrived that no node has sent");
        return {last, way};
    }

    static void OnWireDrop(Loss loss, Ptr<const Packet> frame)
    {
        datagrams.Lose(Fragment::Of(*frame), loss);
    }

    static void OnRadioDrop(uint32_t host, WifiMacDropReason reason, Ptr<const WifiMpdu> frame)
    {
        if (!Fragment::Of(*frame->GetPacket()))
            return;
        auto packet = frame->GetPacket()->Copy();
        LlcSnapHeader llc;
        Ipv4Header header;
        packet->RemoveHeader(llc);
        packet->PeekHeader(header);
        bool expired = reason == WIFI_MAC_DROP_EXPIRED_LIFETIME;
        const char* cause = expired                                       ? "queue_expired"
                            : outages.present.down.count(host)            ? "node_down"
                            : reason == WIFI_MAC_DROP_REACHED_RETRY_LIMIT ? "retry_limit"
                                                                          : "discarded";
        // A frame can expire while it is on the air, where the longest stays for 13 ms.
        Simulator::Schedule(MilliSeconds(expired ? 15 : 0), &Datagrams::LoseUnlessPassedOn,
                            &datagrams, *Fragment::Of(*packet, header), Loss{cause, host});
    }

    static void OnIpDrop(uint32_t host, const Ipv4Header& header, Ptr<const Packet> packet,
                         Ipv4L3Protocol::DropReason reason, Ptr<Ipv4>, uint32_t)
    {
        const char* cause = reason == Ipv4L3Protocol::DROP_TTL_EXPIRED ? "hop_limit" : "no_route";
        if (reason != Ipv4L3Protocol::DROP_FRAGMENT_TIMEOUT)
            datagrams.Lose(Fragment::Of(*packet, header), {cause, host});
    }

    const Medium* medium = nullptr;
    uint32_t host = 0;
    Ptr<NetDevice> device;
    Ptr<TrafficControlLayer> stack;
    Ptr<WifiMacQueue> radioQueue;
    Ptr<UniformRandomVariable> random;
    Time lastArrival;
};

} // namespace model
