// gridloom's ns-3 engine: an adapter for the network protocol.
//
// SPDX-License-Identifier: GPL-2.0-only

#include "connections.h"
#include "gates.h"

#include "ns3/version-defines.h"

using namespace model;

namespace
{

void CarryOut(const gridloom::Request& request)
{
    using gridloom::Request;
    if (request.kind == Request::Send && request.messages[0].transport == gridloom::Transport::Udp)
        datagrams.Send(request.messages[0]);
    else if (request.kind == Request::Send)
        connections.Send(request.messages[0]);
    else if (request.kind == Request::Begin || request.kind == Request::End)
        outages.Apply(request.kind == Request::Begin, request.effect, request.change);
    else if (request.kind == Request::Wipe)
        connections.Wipe(request.node);
    else
        throw Error("a broadcast is not among this adapter's features");
}

// ns-3's default event queue, which waits for gridloom before it gives an event past the horizon.
struct CoupledScheduler : MapScheduler
{
    static TypeId GetTypeId()
    {
        static TypeId id = TypeId("gridloom::CoupledScheduler")
                               .SetParent<MapScheduler>()
                               .AddConstructor<CoupledScheduler>();
        return id;
    }

    bool IsEmpty() const override { return false; }

    Event RemoveNext() override
    {
        while (!report.session->mayRun(NextTime()))
        {
            auto grant = report.session->synchronise(NextTime(), Simulator::GetEventCount());
            if (grant.finished)
                std::_Exit(0); // tearing the simulation down takes long, and has nothing to report
            Time wait = report.origin + NanoSeconds(grant.now) - Simulator::Now();
            for (const auto& request : grant.requests)
            {
                uint32_t host = request.messages.empty() ? request.node : request.messages[0].from;
                Simulator::ScheduleWithContext(NodeOf(host)->GetId(), wait, &CarryOut, request);
            }
        }
        return MapScheduler::RemoveNext();
    }

    gridloom::Nanoseconds NextTime() const
    {
        return MapScheduler::IsEmpty() ? gridloom::NEVER : PeekNext().key.m_ts - origin;
    }

    int64_t origin = report.origin.GetTimeStep(); // a step is a nanosecond
};

void RunFor(Time span)
{
    Simulator::Stop(span);
    Simulator::Run();
}

// gridloom's terminals are in their cells from the start, so ns-3's join theirs before time 0.
void WaitForTerminals()
{
    const Time frame = MilliSeconds(10), patience = Seconds(60);
    bool any = false;
    for (const Medium& medium : media)
        for (const auto& [host, device] : medium.devices)
            for (; !HasJoined(device); any = true)
            {
                if (Simulator::Now() >= patience)
                    throw Error("`" + hosts[host].name + "` has not joined the cell of `" +
                                hosts[medium.station].name +
                                "` after a minute; is it out of range?");
                RunFor(frame);
            }
    // For bearers to be set up and the first channel reports to arrive.
    if (any)
        RunFor(10 * frame);
}

void Serve(gridloom::Session& session)
{
    auto version = std::to_string(NS3_VERSION_MAJOR) + "." + std::to_string(NS3_VERSION_MINOR);
    auto setup = session.greet("ns3", version,
                               {"udp", "tcp", "tcp-per-message", "losses", "links", "checks",
                                "disconnect", "cut", "partition", "degrade", "wipe"});
    RngSeedManager::SetRun(setup.seed);
    // Closed connections would linger for four minutes, in a list that every segment searches.
    Config::SetDefault("ns3::TcpSocketBase::MaxSegLifetime", DoubleValue(1));
    Build(setup);
    if (!setup.others.empty())
        throw Error("unknown record " + setup.others[0].verb);
    if (!setup.options.empty())
        throw Error("unknown option " + setup.options.begin()->first);
    Gate::InstallAll();
    outages.convergence = NanoSeconds(setup.convergence);
    session.checkChange = &Outages::Check;
    session.checkRoute = [](uint32_t from, uint32_t to) {
        return routes.ExistsAsBuilt(from, to)
                   ? ""
                   : "no chain of links and radio hops through forwarding nodes joins them";
    };
    WaitForTerminals();
    cellLosses.Watch();
    report = {&session, Simulator::Now()};
    ObjectFactory scheduler;
    scheduler.SetTypeId(CoupledScheduler::GetTypeId());
    Simulator::SetScheduler(scheduler);
    Simulator::Run();
}

} // namespace

int main()
{
    std::optional<gridloom::Session> session;
    try
    {
        Serve(session.emplace(gridloom::Channel::fromEnvironment()));
    }
    catch (const std::exception& error)
    {
        if (session)
            session->error(error.what());
        else
            std::cerr << error.what() << std::endl;
    }
    std::_Exit(1);
}
