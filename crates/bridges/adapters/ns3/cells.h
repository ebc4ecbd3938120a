// LTE and WiMAX cells.
//
//   lte   BLOCKS BUFFER CELL
//   wimax CELL
//   CELL: STATION POWER MEMBER_POWER EXPONENT REFERENCE_LOSS CORE_DELAY HAS_RIVAL MEMBER...
//
// SPDX-License-Identifier: GPL-2.0-only

#pragma once

#include "hosts.h"

#include "ns3/bs-net-device.h"
#include "ns3/connection-manager.h"
#include "ns3/lte-helper.h"
#include "ns3/lte-ue-net-device.h"
#include "ns3/lte-ue-rrc.h"
#include "ns3/point-to-point-epc-helper.h"
#include "ns3/propagation-loss-model.h"
#include "ns3/simple-ofdm-wimax-channel.h"
#include "ns3/ss-manager.h"
#include "ns3/ss-net-device.h"
#include "ns3/ss-record.h"
#include "ns3/wimax-helper.h"

namespace model
{

struct Cell
{
    uint32_t station;
    DoubleValue stationPower, memberPower;
    std::vector<uint32_t> members;

    // Also opens the cell's medium.
    static Cell Read(Record& record)
    {
        Cell cell{record.node(), record.real(), record.real(), {}};
        PathLoss::Read(record);
        media.push_back(
            {Medium::CELL, {}, {}, cell.station, ReadTime(record), record.integer() != 0});
        cell.members = ReadHosts(record);
        for (auto member : cell.members)
            Join(cell.station, member);
        return cell;
    }
};

// One helper has to build every cell, or the cells' identifiers clash.
struct LteCells : LteHelper
{
    void NewCarrier()
    {
        SetPathlossModelType(LogDistancePropagationLossModel::GetTypeId());
        DoInitialize(); // makes a fresh pair of channels
    }
};

// Each cell has its own carrier and its own zero-delay core. The scenario's station is that
// core's gateway, so user packets leave the cell there as plain IP.
inline void ReadLte(Record& record)
{
    UintegerValue blocks(record.integer());
    Config::SetDefault("ns3::LteRlcUm::MaxTxBufferSize", UintegerValue(record.integer()));
    auto [station, stationPower, memberPower, members] = Cell::Read(record);
    Config::SetDefault("ns3::LteEnbPhy::TxPower", stationPower);
    Config::SetDefault("ns3::LteUePhy::TxPower", memberPower);
    Config::SetDefault("ns3::LteUePhy::EnableUplinkPowerControl", BooleanValue(false));
    uint32_t soundingPeriod = 40; // one slot a member, and spares for repeated attach attempts
    while (soundingPeriod < 320 && soundingPeriod < 2 * members.size())
        soundingPeriod *= 2;
    Config::SetDefault("ns3::LteEnbRrc::SrsPeriodicity", UintegerValue(soundingPeriod));

    Ipv4AddressGenerator::Reset(); // every core numbers its private links alike
    Ipv6AddressGenerator::Reset();
    auto core = CreateObject<PointToPointEpcHelper>();
    static std::vector<Ptr<EpcHelper>> cores; // these must outlive the run
    cores.push_back(core);
    static auto lte = CreateObject<LteCells>();
    lte->SetEpcHelper(core);
    lte->NewCarrier();
    lte->SetEnbDeviceAttribute("DlBandwidth", blocks);
    lte->SetEnbDeviceAttribute("UlBandwidth", blocks);

    auto gateway = hosts[station].node = core->GetPgwNode();
    Place(gateway, hosts[station].position);
    auto mast = CreateObject<Node>();
    Place(mast, hosts[station].position);
    auto enb = lte->InstallEnbDevice(mast).Get(0);
    auto devices = lte->InstallUeDevice(NodesOf(members));
    Attach(station, gateway->GetObject<Ipv4>()->GetNetDevice(1)); // the tunnel to the members
    for (size_t i = 0; i < members.size(); i++)
    {
        Attach(members[i], devices.Get(i));
        lte->Attach(devices.Get(i), enb);
    }
}

// Gives a subscriber one polled (rtPS) flow each way once it has ranged. Both ends are set
// directly, because ns-3's own signalling crashes when many subscribers each ask for two flows.
inline void OpenWimaxFlows(Ptr<BaseStationNetDevice> bs, Ptr<SubscriberStationNetDevice> ss,
                           Ipv4Address own, uint16_t pollMs)
{
    if (!ss->IsRegistered())
    {
        Simulator::Schedule(MilliSeconds(10), &OpenWimaxFlows, bs, ss, own, pollMs);
        return;
    }
    SSRecord* record = bs->GetSSManager()->GetSSRecord(ss->GetMacAddress());
    Ipv4Address any = Ipv4Address::GetAny();
    Ipv4Mask wild = Ipv4Mask::GetZero();
    for (auto direction : {ServiceFlow::SF_DIRECTION_DOWN, ServiceFlow::SF_DIRECTION_UP})
    {
        bool down = direction == ServiceFlow::SF_DIRECTION_DOWN;
        IpcsClassifierRecord rule(any, wild, down ? own : any, down ? Ipv4Mask::GetOnes() : wild, 0,
                                  65535, 0, 65535, UdpL4Protocol::PROT_NUMBER, 1);
        rule.AddProtocol(TcpL4Protocol::PROT_NUMBER);
        auto flowOn = [&](Ptr<WimaxConnection> connection) {
            auto flow =
                new ServiceFlow(connection->GetCid().GetIdentifier(), direction, connection);
            flow->CopyParametersFrom(
                WimaxHelper().CreateServiceFlow(direction, ServiceFlow::SF_TYPE_RTPS, rule));
            flow->SetConvergenceSublayerParam(CsParameters(CsParameters::ADD, rule));
            flow->SetSduSize(0);        // grant what was requested, not a fixed size
            flow->SetMaximumLatency(0); // or the downlink holds packets back until their deadline
            flow->SetUnsolicitedPollingInterval(down ? UINT16_MAX : pollMs);
            flow->SetType(ServiceFlow::SF_TYPE_ACTIVE);
            flow->SetIsEnabled(true);
            return flow;
        };
        auto atStation = bs->GetConnectionManager()->CreateConnection(Cid::TRANSPORT);
        auto atMember = CreateObject<WimaxConnection>(atStation->GetCid(), Cid::TRANSPORT);
        ServiceFlow* flow = flowOn(atStation);
        bs->GetServiceFlowManager()->AddServiceFlow(flow);
        record->AddServiceFlow(flow);
        ss->GetConnectionManager()->AddConnection(atMember, Cid::TRANSPORT);
        ss->AddServiceFlow(flowOn(atMember));
    }
    record->SetAreServiceFlowsAllocated(true);
    ss->SetAreServiceFlowsAllocated(true);
}

inline void ReadWimax(Record& record)
{
    auto [station, stationPower, memberPower, members] = Cell::Read(record);
    // A poll takes 6 of a frame's 180 uplink symbols; 12 polls a frame leave room for data.
    uint16_t pollMs = 10 * ((members.size() + 11) / 12);
    WimaxHelper wimax;
    Ptr<WimaxChannel> channel =
        CreateObject<SimpleOfdmWimaxChannel>(SimpleOfdmWimaxChannel::LOG_DISTANCE_PROPAGATION);
    auto install = [&](uint32_t host, WimaxHelper::NetDeviceType type, DoubleValue power) {
        auto device = wimax.Install(NodeOf(host), type, WimaxHelper::SIMPLE_PHY_TYPE_OFDM, channel,
                                    WimaxHelper::SCHED_TYPE_SIMPLE);
        device->GetPhy()->SetAttribute("TxPower", power);
        Attach(host, device);
        return device;
    };
    auto bs = DynamicCast<BaseStationNetDevice>(
        install(station, WimaxHelper::DEVICE_TYPE_BASE_STATION, stationPower));
    for (auto member : members)
    {
        auto ss = DynamicCast<SubscriberStationNetDevice>(
            install(member, WimaxHelper::DEVICE_TYPE_SUBSCRIBER_STATION, memberPower));
        ss->SetModulationType(WimaxPhy::MODULATION_TYPE_QAM16_12);
        OpenWimaxFlows(bs, ss, AddressOf(member), pollMs);
    }
}

// Whether a device has finished joining its cell, or has none to join.
inline bool HasJoined(Ptr<NetDevice> device)
{
    if (auto terminal = DynamicCast<LteUeNetDevice>(device))
        return terminal->GetRrc()->GetState() == LteUeRrc::CONNECTED_NORMALLY;
    auto subscriber = DynamicCast<SubscriberStationNetDevice>(device);
    return !subscriber || subscriber->GetAreServiceFlowsAllocated();
}

} // namespace model
